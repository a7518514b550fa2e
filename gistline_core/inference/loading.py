from pathlib import Path

from .device import Device, resolve_device
from .families import family_of
from .generator import Generator
from .manifest import Manifest
from .predictor import Predictor


def load_predictor(
    folder: Path, manifest: Manifest | None = None, device: Device | None = None, keep_engine: bool = True
) -> Predictor:
    """The one way to run a model. A `manifest` stands in for the stored one, or for a missing one."""
    family, manifest, device = family_of(folder), manifest or Manifest.read(folder), device or resolve_device()
    if family.ability == "fill-mask":
        from .mask_filler import MaskFiller

        return MaskFiller(family, manifest, device)
    return Generator(family, manifest, device, keep_engine)
