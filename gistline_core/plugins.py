"""Finds formats, metrics and model families by scanning their packages, so that a new one needs only one file."""

import importlib
import pkgutil
from typing import Any


def collect(package: str, name: str) -> list[Any]:
    """All the items of the lists called `name` in the package's modules. A module need not have such a list."""
    items: list[Any] = []
    for found in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
        module = importlib.import_module(found.name)
        items.extend(getattr(module, name, ()))
    return items
