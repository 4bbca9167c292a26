"""What judging a model takes: splits, metrics and paired tests."""
