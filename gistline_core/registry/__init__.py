"""Where models come from and where they go: the hub, folders, and MLflow's versions and aliases."""
