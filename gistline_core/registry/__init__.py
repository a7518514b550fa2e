"""The model registry: MLflow's versions, aliases and tracked runs. No other package imports MLflow."""
