"""Files that nextpick writes: the model file, and tables of results."""
