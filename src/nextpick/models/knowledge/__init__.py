"""What the owner and the user have said, and what the user's segment likes."""
