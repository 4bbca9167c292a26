"""The one path from a request to lists. The library, the commands and the evaluation all use it."""
