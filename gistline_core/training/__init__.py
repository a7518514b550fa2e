"""From a base model and tokenized rows to trained weights. Needs neither ZenML nor MLflow."""
