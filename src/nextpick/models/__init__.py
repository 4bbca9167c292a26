"""One file for each way of scoring items. `base.Model` is the contract that they share."""
