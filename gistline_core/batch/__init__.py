"""Predictions or a teacher's labels for a whole file: resumable, and written whole or not at all."""
