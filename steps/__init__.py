"""The ZenML steps. Each unpacks its inputs, calls the core and logs metadata."""

import gistline_core  # turns telemetry off before a step imports ZenML
