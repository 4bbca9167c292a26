"""DeepFM: its inputs, its network in NumPy for answering, and its training in PyTorch."""
