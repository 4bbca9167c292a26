"""Compiled functions over arrays. They know nothing of ids or models."""
