"""Training a served model again, and replacing it only if that is safe."""
