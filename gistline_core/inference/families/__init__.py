"""All that depends on a model's architecture. Each module lists its classes in `FAMILIES`."""

import json
from pathlib import Path

from ...errors import InputError
from ...plugins import collect
from ..manifest import Frames
from .family import Family


def family_of(folder: Path, frames: Frames | None = None) -> Family:
    """The most specific family that claims the model."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except ValueError as error:
        raise InputError(f"{folder / 'config.json'} is not valid JSON ({error}). Save the model again.") from error
    claiming: list[type[Family]] = [one for one in collect(__name__, "FAMILIES") if one.claims(config)]
    return max(claiming, key=lambda family: len(family.__mro__), default=Family)(folder, config, frames)
