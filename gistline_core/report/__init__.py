"""What a run tells people: the HTML report, the model card and the result."""
