"""Makes the paths in a schedule's settings absolute, since its runs cannot rely on the user's working directory."""

import glob
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

from gistline_core.config import SPLITS
from gistline_core.data.readers import is_local
from gistline_core.data.readers.paths import is_file, matching
from gistline_core.inference.user_code import from_anywhere
from gistline_core.models.pins import is_model_folder


def with_absolute_paths(settings: dict[str, Any]) -> dict[str, Any]:
    """A copy of the user's settings, with the local paths in them made absolute."""
    settings = deepcopy(settings)
    parameters = settings.get("parameters", {})
    data_folder = _absolute(parameters.get("data", {}).get("path"))

    def absolute_split(name: str) -> str | None:
        return _absolute_split(name, data_folder)

    converters: dict[tuple[str, ...], Callable[[str], str | None]] = {
        ("output",): _absolute,
        ("data", "path"): _absolute,
        **{("data", split): absolute_split for split in SPLITS},
        ("data", "corrections"): _absolute,
        ("data", "preprocess"): from_anywhere,
        ("teacher", "name"): _absolute_model,
        ("model", "name"): _absolute_model,
        ("model", "smaller"): _absolute_model,
        ("generate", "rerank_judge"): _absolute_model,
        ("train", "checkpoint_dir"): _absolute,
        ("train", "resume_from_checkpoint"): _absolute,
        ("train", "metric_for_best_model"): _absolute_metric,
        ("search", "space", "model.name"): _absolute_model,
        ("score", "metrics"): _absolute_metric,
        ("score", "extra_metrics"): _absolute_extra_metric,
        ("score", "judge"): _absolute_model,
        ("gate", "metric"): _absolute_metric,
    }
    for (*sections, key), convert in converters.items():
        section = parameters
        for name in sections:
            section = section.get(name, {})
        if isinstance(section.get(key), list):
            section[key] = [convert(str(value)) for value in section[key]]
        elif isinstance(section.get(key), str):
            section[key] = convert(section[key])

    if floors := parameters.get("gate", {}).get("floors"):
        parameters["gate"]["floors"] = {_absolute_metric(name): floor for name, floor in floors.items()}
    return settings


def _absolute_model(name: str) -> str | None:
    """A model folder's absolute path. Any other name of a model stays as it is."""
    return _absolute(name) if is_model_folder(name) else name


def _absolute_extra_metric(name: str) -> str | None:
    """The absolute form of a metric for `evaluate.load`, which may be a folder. A plain name stays as it is."""
    return _absolute(name) if Path(name).exists() else _absolute_metric(name)


def _absolute_metric(metric: str) -> str:
    """A metric reference that works from any directory: a file in it is made absolute, and other names stay."""
    return from_anywhere(metric) if ":" in metric else metric


def _absolute_split(name: str, data_folder: str | None) -> str | None:
    """The absolute path of a split's file if it is found from the working directory, else the name unchanged.

    A name that is found in the data's folder also stays, because that folder is searched first. A name that is found
    nowhere may be a split of a hub data set.
    """
    if not _exists(Path(name)):
        return name
    if data_folder and _exists(Path(data_folder, name)):
        return name
    return _absolute(name)


def _absolute(path: str | None) -> str | None:
    """A local path made absolute. A remote path, an empty one or None is returned unchanged.

    Links are not resolved, so that one named `latest` is followed afresh at each run.
    """
    return str(Path(path).expanduser().absolute()) if path and is_local(path) else path


def _exists(path: Path) -> bool:
    """Whether a path names any data.

    It may do so as a file or folder, a glob, a member of a zip file, or the shared beginning of line-aligned files
    such as `train.en`.
    """
    return path.exists() or is_file(str(path)) or bool(matching(str(path)) or matching(f"{glob.escape(str(path))}.*"))
