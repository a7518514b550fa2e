from pathlib import Path

from .generator import Generator
from .manifest import Manifest
from .predictor import Hardware, Predictor


def load_predictor(
    folder: Path, manifest: Manifest | None = None, hardware: Hardware | None = None, keep_engine: bool = True
) -> Predictor:
    """The one way to run a model. A `manifest` stands in for the stored one, or for a missing one."""
    manifest = manifest or Manifest.read(folder)
    if manifest.task == "mlm":
        from .mask_filler import MaskFiller

        return MaskFiller(folder, manifest, hardware or Hardware())
    return Generator(folder, manifest, hardware or Hardware(), keep_engine)
