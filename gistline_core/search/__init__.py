"""What is chosen on the validation rows: the decoding, and with `--search` any setting."""
