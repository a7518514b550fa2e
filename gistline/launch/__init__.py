"""From a request to a ZenML run."""
