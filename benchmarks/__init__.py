"""Measurements behind docs/benchmarks.md. Each module runs as `python -m benchmarks.NAME DATA_FOLDER`."""

import gistline_core  # noqa: F401  (turns telemetry off before any library is imported)
