"""One Trainer callback a file."""
