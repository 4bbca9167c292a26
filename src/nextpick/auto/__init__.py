"""Choosing, tuning and combining models."""
