"""Models that go by the order of a history, and by its repeats."""
