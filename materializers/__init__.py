"""How each artifact is stored, hashed and shown. ZenML records these import paths, so they must not move."""
