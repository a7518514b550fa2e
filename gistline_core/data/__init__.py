"""Turns the user's files into checked rows, split into train, validation and test."""
