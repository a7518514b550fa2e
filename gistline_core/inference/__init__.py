"""From a saved model to text.

Every registered model carries a copy of this package and of the five modules beside it that it
imports, so that it loads where gistline is not installed. Imports here are therefore relative.
"""
