"""All that depends on a model's architecture. Each module lists its classes in `FAMILIES`."""

import importlib
import json
import pkgutil
from collections.abc import Iterator
from pathlib import Path

from ..errors import InputError
from ..manifest import PromptTemplate
from .family import Family


def family_of(folder: Path, prompt_template: PromptTemplate | None = None) -> Family:
    """The model in a folder, as the most specific family that claims it, or as a plain `Family` if none does."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except ValueError as error:
        raise InputError(f"{folder / 'config.json'} is not valid JSON ({error}). Save the model again.") from error

    claiming: list[type[Family]] = [family for family in _families() if family.claims(config)]
    most_specific = max(claiming, key=lambda family: len(family.__mro__), default=Family)
    return most_specific(folder, config, prompt_template)


def _families() -> Iterator[type[Family]]:
    """The classes that this folder's modules list in `FAMILIES`."""
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        yield from getattr(importlib.import_module(module.name), "FAMILIES", ())
