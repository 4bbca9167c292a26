"""Items as regressions on other items."""
