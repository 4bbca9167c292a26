"""What any layer may use: errors, progress, array types and the machine's limits."""
