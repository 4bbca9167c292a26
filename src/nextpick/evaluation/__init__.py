"""Honest comparison of models: splits, metrics and paired tests."""
