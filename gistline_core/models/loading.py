"""The one way in which gistline's own commands and steps load a model to run it."""

from pathlib import Path
from typing import Any

from gistline_core.inference.device import Device
from gistline_core.inference.loading import open_predictor
from gistline_core.inference.manifest import Manifest
from gistline_core.inference.predictor import Predictor
from gistline_core.messages import progress_bar
from gistline_core.models.folder import read_manifest
from gistline_core.models.judges import with_pinned_guard, with_pinned_judge


def load_predictor(
    folder: Path,
    manifest: Manifest | None = None,
    device: Device | None = None,
    keep_engine: bool = True,
    model: Any = None,
) -> Predictor:
    """The predictor for the model in a folder, which shows its progress on standard error.

    A `manifest` replaces the stored one, and a loaded `model` the stored weights. `keep_engine` says whether a
    conversion for CTranslate2 is cached.
    """
    manifest = manifest or read_manifest(folder)
    if manifest.decoding.rerank:
        manifest.check_reranking()
        manifest = manifest.with_decoding(**dict(with_pinned_judge(manifest.decoding)))
    if manifest.guard:
        manifest = with_pinned_guard(manifest, device=device)
    predictor = open_predictor(folder, manifest, device, keep_engine, model)
    predictor.progress_bar = progress_bar
    return predictor
