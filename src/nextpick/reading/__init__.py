"""From files and frames, as people really have them, to a Dataset."""
