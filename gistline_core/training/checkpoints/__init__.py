"""A training's checkpoints: on this machine's disk, and mirrored in a bucket."""
