"""Typed settings, and how they are put together from files and flags."""
