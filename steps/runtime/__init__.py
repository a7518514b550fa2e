"""What the steps share that needs ZenML."""
