"""The one path from scores to lists. The library, the commands and the evaluation all use it."""
