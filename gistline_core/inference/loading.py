"""Opens the right kind of predictor for a model folder."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from .device import Device, resolve_device
from .engines import open_engine
from .errors import InputError
from .faithfulness.judge import Judge
from .families import family_of
from .generator import Generator
from .hub import whole_model
from .manifest import MANIFEST_FILE, Decoding, Manifest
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
    return Generator(family, manifest, opener, partial(_open_judge, decoding, device))


def _open_judge(decoding: Decoding, device: Device) -> Judge:
    """The judge with which a decoding reranks, downloaded if need be."""
    from .faithfulness.judges import shared_judge

    name, revision = decoding.judge_name, decoding.judge_revision
    try:
        if not Path(name).is_absolute():  # pinning makes a folder's path absolute
            return shared_judge(whole_model(name, revision), revision, device)
        if not Path(name).is_dir():
            raise InputError(f"There is no model folder at {name}.")
        return shared_judge(Path(name), revision, device)
    except InputError as error:
        raise InputError(f"generate.rerank_judge: {error}") from error


def open_bundled_model(folder: Path) -> tuple[Predictor, TextFunction]:
    """The predictor for the model folder that this copy of the code was registered with, and its texts' function.

    A model that was trained with a function is refused until the environment names it or turns it off. Any other model
    ignores the variable, since one process may load several.
    """
    manifest = Manifest.model_validate_json((folder / MANIFEST_FILE).read_bytes())
    reference = os.environ.get(VARIABLE) if manifest.preprocess else None
    require_function("This model", manifest.preprocess, reference, key=VARIABLE)
    return open_predictor(folder, manifest), preprocessor(reference)
