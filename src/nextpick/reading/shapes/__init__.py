"""From tables of any shape to tables with one event a row."""
