"""Similar items and similar users."""
