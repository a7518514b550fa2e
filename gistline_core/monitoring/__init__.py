"""Drift: a model's traffic, and the statistical tests that compare it with the model's own data."""
