from functools import partial
from pathlib import Path
from typing import Any

from .device import Device, resolve_device
from .engines import open_engine
from .families import family_of
from .generator import Generator
from .manifest import Manifest
from .predictor import Predictor


def load_predictor(
    folder: Path,
    manifest: Manifest | None = None,
    device: Device | None = None,
    keep_engine: bool = True,
    model: Any = None,
) -> Predictor:
    """The one way to run a model. A `manifest` stands in for the stored one, and a loaded `model` for its weights."""
    manifest, device = manifest or Manifest.read(folder), device or resolve_device()
    family, decoding = family_of(folder, manifest.frames), manifest.decoding
    if family.ability == "fill-mask":
        from .mask_filler import MaskFiller

        return MaskFiller(family, manifest, device, model)
    engine = partial(open_engine, family, decoding.quantization, device, keep_engine, bool(decoding.mbr_samples), model)
    return Generator(family, manifest, engine)
