"""A firing has no working directory of the user's, so paths are fixed when the schedule is created."""

import glob
from pathlib import Path

from gistline_core.config import SPLITS, Parameters
from gistline_core.data.readers import is_local
from gistline_core.models.pins import is_model_folder


def with_absolute_paths(parameters: Parameters) -> Parameters:
    given = parameters.model_dump()
    data, model, train, score = (given[section] for section in ("data", "model", "train", "score"))
    data["path"], given["output"] = _absolute(data["path"]), _absolute(given["output"])
    for split in SPLITS:  # a name is looked for in the data's folder first, and may be one of a hub's splits
        if (name := data[split]) and _exists(Path(name)) and not (data["path"] and _exists(Path(data["path"], name))):
            data[split] = _absolute(name)
    if is_model_folder(model["name"]):
        model["name"] = _absolute(model["name"])
    for key in ("checkpoint_dir", "resume_from_checkpoint"):
        train[key] = _absolute(train[key])
    score["extra_metrics"] = [_absolute(name) if Path(name).exists() else name for name in score["extra_metrics"]]
    return Parameters.model_validate(given)


def _absolute(path: str | None) -> str | None:
    """Links are kept, so that one named `latest` is followed at each firing."""
    return str(Path(path).expanduser().absolute()) if path and is_local(path) else path


def _exists(path: Path) -> bool:
    """Also as the shared beginning of line-aligned files, such as `train.en` and `train.de`."""
    return path.exists() or any(path.parent.glob(f"{glob.escape(path.name)}.*"))
