"""Serves a model over HTTP, and records its answers and their corrections for retraining."""
