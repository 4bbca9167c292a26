"""The HTTP API and the page to explore it."""
