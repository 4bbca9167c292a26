"""What a catalogue says of products, markets, stock and expiry."""
