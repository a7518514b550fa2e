"""Drift: a model's traffic, and the statistical tests that hold it against the model's own data."""
