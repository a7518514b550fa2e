"""Whether a summary is true to its source: rules that need no model, a judge model, and the `Finding` of both."""
