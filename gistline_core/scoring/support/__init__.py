"""Whether a source supports its summary: by rule, and in a judge model's opinion."""
