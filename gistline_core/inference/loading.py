"""Opens the right kind of predictor for a model folder."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from .device import Device, resolve_device
from .engines import open_engine
from .families import family_of
from .generator import Generator
from .manifest import MANIFEST_FILE, Manifest
from .predictor import Predictor
from .preprocessing import VARIABLE, TextFunction, preprocessor, require_function


def open_predictor(
    folder: Path, manifest: Manifest, device: Device | None = None, keep_engine: bool = True, model: Any = None
) -> Predictor:
    """The predictor for the model in a folder, run as the manifest says.

    `keep_engine` says whether a conversion for CTranslate2 is cached. A loaded `model` replaces the stored weights.
    """
    device = device or resolve_device()
    family = family_of(folder, manifest.prompt_template)
    if family.ability == "fill-mask":
        from .mask_filler import MaskFiller

        return MaskFiller(family, manifest, device, model)

    decoding = manifest.decoding
    opener = partial(
        open_engine, family, decoding.quantization, device, keep_engine, samples=bool(decoding.mbr_samples), model=model
    )
    return Generator(family, manifest, opener)


def open_bundled_model(folder: Path) -> tuple[Predictor, TextFunction]:
    """The predictor for the model folder that this copy of the code was registered with, and its texts' function.

    A model that was trained with a function is refused until the environment names it or turns it off. Any other model
    ignores the variable, since one process may load several.
    """
    manifest = Manifest.model_validate_json((folder / MANIFEST_FILE).read_bytes())
    reference = os.environ.get(VARIABLE) if manifest.preprocess else None
    require_function("This model", manifest.preprocess, reference, key=VARIABLE)
    return open_predictor(folder, manifest), preprocessor(reference)
