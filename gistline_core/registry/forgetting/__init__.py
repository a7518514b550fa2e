"""Finds a text in what gistline has stored, removes it, and remembers its hash."""
