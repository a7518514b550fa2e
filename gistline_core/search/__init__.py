"""Choices that are made on the validation rows: the decoding, and with `--search` any setting."""
