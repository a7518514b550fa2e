"""Turns a request into a ZenML run: chooses the stack, checks it, and places the steps."""
