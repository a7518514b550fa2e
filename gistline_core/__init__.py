"""All of gistline's logic, with no knowledge of ZenML."""

import os

# The libraries read these when they are imported, and every way into gistline imports this first.
os.environ.setdefault("ZENML_ANALYTICS_OPT_IN", "false")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# torch's threads spin while they wait for each other. Beside one busy process that made training ten times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
