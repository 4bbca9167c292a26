"""Items by their descriptions."""
