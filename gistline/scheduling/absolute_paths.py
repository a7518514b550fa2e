"""A scheduled run has no working directory of the user's, so paths are fixed when the schedule is created."""

import glob
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

from gistline_core.config import SPLITS
from gistline_core.data.readers import is_local
from gistline_core.data.readers.paths import is_file, matching
from gistline_core.models.pins import is_model_folder
from gistline_core.user_code import from_anywhere


def with_absolute_paths(settings: dict[str, Any]) -> dict[str, Any]:
    """The user's settings, with every path in them made absolute."""
    settings = deepcopy(settings)
    parameters = settings.get("parameters", {})
    data_folder = _absolute(parameters.get("data", {}).get("path"))

    def split_file(name: str) -> str | None:
        return _split_file(name, data_folder)

    changes: dict[tuple[str, ...], Callable[[str], str | None]] = {
        ("output",): _absolute,
        ("data", "path"): _absolute,
        **{("data", split): split_file for split in SPLITS},
        ("data", "corrections"): _absolute,
        ("data", "preprocess"): from_anywhere,
        ("model", "name"): _model,
        ("train", "checkpoint_dir"): _absolute,
        ("train", "resume_from_checkpoint"): _absolute,
        ("train", "metric_for_best_model"): _metric,
        ("search", "space", "model.name"): _model,
        ("score", "metrics"): _metric,
        ("score", "extra_metrics"): _extra_metric,
        ("score", "judge"): _model,
        ("gate", "metric"): _metric,
    }
    for (*sections, key), change in changes.items():
        section = parameters
        for name in sections:
            section = section.get(name, {})
        if isinstance(section.get(key), list):
            section[key] = [change(str(value)) for value in section[key]]
        elif isinstance(section.get(key), str):
            section[key] = change(section[key])
    if floors := parameters.get("gate", {}).get("floors"):
        parameters["gate"]["floors"] = {_metric(name): floor for name, floor in floors.items()}
    return settings


def _model(name: str) -> str | None:
    """A model folder's absolute path. Any other name of a model stays as it is."""
    return _absolute(name) if is_model_folder(name) else name


def _extra_metric(name: str) -> str | None:
    """The absolute form of a metric for `evaluate.load`, which may be a folder."""
    return _absolute(name) if Path(name).exists() else _metric(name)


def _metric(metric: str) -> str:
    return from_anywhere(metric) if ":" in metric else metric


def _split_file(name: str, folder: str | None) -> str | None:
    """A name is looked for in the data's folder first, and may be one of a hub's splits."""
    return _absolute(name) if _exists(Path(name)) and not (folder and _exists(Path(folder, name))) else name


def _absolute(path: str | None) -> str | None:
    """Links are kept, so that one named `latest` is followed at each run."""
    return str(Path(path).expanduser().absolute()) if path and is_local(path) else path


def _exists(path: Path) -> bool:
    """Also as a glob, in a zip file, or as the shared beginning of line-aligned files such as `train.en`."""
    return path.exists() or is_file(str(path)) or bool(matching(str(path)) or matching(f"{glob.escape(str(path))}.*"))
