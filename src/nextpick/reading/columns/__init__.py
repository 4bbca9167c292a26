"""From the columns of a table to roles and values."""
