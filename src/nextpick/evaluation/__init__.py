"""`evaluate`: trained recommenders side by side on one split."""
