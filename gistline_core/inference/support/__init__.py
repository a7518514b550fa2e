"""What a summary has and its source does not, by rules that need no model."""
