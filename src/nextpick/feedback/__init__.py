"""What a server collects: its database, and what that means for a model."""
