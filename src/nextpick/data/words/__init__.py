"""The words of a catalogue: terms, its language, and the index that searches it."""
