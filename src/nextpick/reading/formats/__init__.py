"""From bytes to tables: files, folders, databases and frames."""
