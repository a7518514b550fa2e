"""Formats, metrics and model families are found where they lie, so a new one is one file."""

import importlib
import pkgutil
from typing import Any


def collect(package: str, name: str) -> list[Any]:
    """The items that the package's modules list under `name`."""
    found = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    return [item for module in found for item in getattr(importlib.import_module(module.name), name, ())]
