"""Rankings that need no user."""
