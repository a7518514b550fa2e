"""All of gistline's logic, with no knowledge of ZenML."""
