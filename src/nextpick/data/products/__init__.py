"""Products, their sizes, colours and markets, and which of those are on sale."""
