"""The ZenML steps. Each unpacks its inputs, calls the core and logs metadata."""

import gistline_core  # makes the import paths of earlier releases work
