"""A scheduled run has no working directory of the user's, so paths are fixed when the schedule is created."""

import glob
from pathlib import Path

from gistline_core.config import SPLITS, Parameters
from gistline_core.data.readers import is_local
from gistline_core.data.readers.paths import is_file, matching
from gistline_core.models.pins import is_model_folder
from gistline_core.user_code import from_anywhere


def with_absolute_paths(parameters: Parameters) -> Parameters:
    given = parameters.model_dump()
    data, model, train, score, gate = (given[section] for section in ("data", "model", "train", "score", "gate"))
    data["path"], given["output"] = _absolute(data["path"]), _absolute(given["output"])
    for split in SPLITS:
        names = [_split_file(name, data["path"]) for name in parameters.data.files_of(split)]
        data[split] = names[0] if isinstance(data[split], str) else names or None
    data["corrections"] = _absolute(data["corrections"])
    data["preprocess"] = data["preprocess"] and from_anywhere(data["preprocess"])
    if is_model_folder(model["name"]):
        model["name"] = _absolute(model["name"])
    for key in ("checkpoint_dir", "resume_from_checkpoint"):
        train[key] = _absolute(train[key])
    score["extra_metrics"] = [
        _absolute(name) if Path(name).exists() else _metric(name) for name in score["extra_metrics"]
    ]
    score["metrics"], gate["metric"] = list(map(_metric, score["metrics"])), _metric(gate["metric"])
    train["metric_for_best_model"] = _metric(train["metric_for_best_model"])
    if isinstance(names := given["search"]["space"].get("model.name"), list):
        names[:] = [_absolute(name) if is_model_folder(str(name)) else name for name in names]
    gate["floors"] = {_metric(name): floor for name, floor in gate["floors"].items()}
    if score["judge"] and is_model_folder(score["judge"]):
        score["judge"] = _absolute(score["judge"])
    return Parameters.model_validate(given)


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
