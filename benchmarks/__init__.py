"""Measurements behind docs/benchmarks.md. Each module runs as `python -m benchmarks.NAME DATA_FOLDER`."""

import os

os.environ["GOMP_SPINCOUNT"] = "300000"  # OpenMP's own default: the baselines must not run under gistline's lower one

import gistline_core  # its environment defaults must be set before any library is imported
