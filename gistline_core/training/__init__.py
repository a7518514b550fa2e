"""Training: from a base model and tokenized rows to trained weights. It needs neither ZenML nor MLflow."""
