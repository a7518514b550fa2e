"""All of gistline's logic, with no knowledge of ZenML."""

import os

# The libraries read these variables when they are imported, and every entry point imports this package first.
os.environ.setdefault("ZENML_ANALYTICS_OPT_IN", "false")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# torch's threads spin while they wait for each other. Without this limit, training beside one busy process is ten times
# slower.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
