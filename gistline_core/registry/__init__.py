"""MLflow: versions, aliases and tracked runs. No other package touches it."""
