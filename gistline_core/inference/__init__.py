"""From a saved model to text.

Every registered model carries a copy of this package and of `errors.py`, so that it loads where
gistline is not installed. Imports here are therefore relative, and reach nothing else in the core.
"""
