"""Which model is in use: the gate's checks, their verdict, and moving the `champion` alias."""
