"""A T5 forward pass with no padding, over the Hugging Face model's own weights."""
