"""The helpers that the steps share and that need ZenML."""
