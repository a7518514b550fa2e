"""A model over HTTP, and the way back from its traffic to training."""
