"""Answers HTTP requests with a model."""
