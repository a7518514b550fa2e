"""Opens the right kind of predictor for a model folder."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from . import log
from .device import Device, resolve_device
from .engines import open_engine
from .errors import InputError
from .faithfulness.judge import Judge
from .families import family_of
from .generator import Generator
from .hub import whole_model
from .manifest import DEFAULT_JUDGE, MANIFEST_FILE, Manifest, split_revision
from .predictor import Predictor
from .preprocessing import VARIABLE, TextFunction, preprocessor, require_function

GUARD_CONFIG = {"guard.threshold": None, "score.judge": DEFAULT_JUDGE}
"""The settings that plain MLflow takes in `model_config`, with their defaults."""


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

    if manifest.guard and manifest.promise and manifest.promise.device != device.kind:
        log.warning(
            f"The guard's threshold was chosen on {manifest.promise.device}, and confidences on {device.kind} differ, "
            "so the guard's error rate is not promised here. Set guard.max_error to choose the threshold again."
        )
        manifest = manifest.with_guard(manifest.guard.without_promise())

    decoding = manifest.decoding
    opener = partial(
        open_engine, family, decoding.quantization, device, keep_engine, samples=bool(decoding.mbr_samples), model=model
    )
    return Generator(family, manifest, opener, partial(_open_judge, device))


def _open_judge(device: Device, judge: str, setting: str) -> Judge:
    """A judge of the model, downloaded if need be. An error names the setting."""
    from .faithfulness.judges import shared_judge

    name, revision = split_revision(judge)
    try:
        if not Path(name).is_absolute():  # pinning makes a folder's path absolute
            return shared_judge(whole_model(name, revision), revision, device)
        if not Path(name).is_dir():
            raise InputError(f"There is no model folder at {name}.")
        return shared_judge(Path(name), revision, device)
    except InputError as error:
        raise InputError(f"{setting}: {error}") from error


def open_bundled_model(folder: Path, config: Mapping[str, Any] = GUARD_CONFIG) -> tuple[Predictor, TextFunction]:
    """The predictor for the model folder that this copy of the code was registered with, and its texts' function.

    A model that was trained with a function is refused until the environment names it or turns it off. Any other model
    ignores the variable, since one process may load several. `config` has the keys of `GUARD_CONFIG`.
    """
    manifest = Manifest.model_validate_json((folder / MANIFEST_FILE).read_bytes())
    reference = os.environ.get(VARIABLE) if manifest.preprocess else None
    require_function("This model", manifest.preprocess, reference, key=VARIABLE)
    return open_predictor(folder, _with_configured_guard(manifest, config)), preprocessor(reference)


def _with_configured_guard(manifest: Manifest, config: Mapping[str, Any]) -> Manifest:
    """The manifest with the guard that MLflow's `model_config` asks for, if it asks for one."""
    threshold, judge = config["guard.threshold"], str(config["score.judge"] or "off")
    if manifest.guard and judge == DEFAULT_JUDGE:  # MLflow does not tell a default from a value that was given
        judge = manifest.guard.judge or "off"
    elif Path(judge).is_dir():
        judge = str(Path(judge).resolve())
    try:
        return manifest.with_threshold(threshold, None if judge == "off" else judge)
    except ValueError as error:
        raise InputError(f"guard.threshold must be a number from 0 to 100, or off, and not {threshold!r}.") from error
