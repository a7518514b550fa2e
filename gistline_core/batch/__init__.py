"""Predictions for a whole file: streamed, resumable, and written whole or not at all."""
