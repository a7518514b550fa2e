"""One ZenML step a file. Each unpacks its inputs, calls the core and logs metadata."""
