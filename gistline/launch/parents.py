"""What a training run takes over from its parent: the model of gistline's that it starts from."""

import json
from pathlib import Path
from typing import Any

from gistline.launch.stack import find_registry
from gistline_core.config import SPLITS, Parameters, T5Model, config_for
from gistline_core.config.loading import merge, nested
from gistline_core.config.section import flatten
from gistline_core.errors import InputError
from gistline_core.models.folder import stored_manifest
from gistline_core.models.pins import is_model_folder
from gistline_core.registry.export import EVIDENCE_FOLDER
from gistline_core.registry.version import RUN_CONFIG_FILE, Version

_RECIPE = ("minutes", "train.lora.", "train.learning_rate", "train.optim", "train.per_device_train_batch_size")
_DATA_KEYS = ("path", *SPLITS)


def with_parents_settings(settings: dict[str, Any], stack: str | None) -> dict[str, Any]:
    """The user's settings over those that the parent hands down. Unchanged for a model that gistline did not train."""
    given = config_for(None, settings).parameters
    name = given.model.name
    if is_model_folder(name):
        return merge(_recipe(_parameters_of_folder(Path(name).expanduser())), settings)
    if name in list(T5Model) or "/" in name:
        return settings

    registry = find_registry(stack)
    try:
        version = registry.get(name)
    except InputError:  # it is a hub id, or a name that a later step reports
        return settings
    parent = registry.parameters(version)
    settings = merge(_recipe(parent), settings)

    if given.guard.is_set and not given.train.trains:  # the run gives that very model another guard
        _require_data(given, version, parent)
        return nested({"name": given.name or version.name}, settings)
    return settings


def _recipe(parent: dict[str, Any]) -> dict[str, Any]:
    """The settings for the parent's budget and way of training, or none if it had no budget.

    A parent with a budget is often a large model, and training all its weights for three epochs would take a CPU hours.
    """
    if not parent.get("minutes"):
        return {}
    return nested({key: value for key, value in flatten(parent) if key.startswith(_RECIPE)}, {})


def _parameters_of_folder(folder: Path) -> dict[str, Any]:
    """The parameters that the model in a folder was trained with, as plain values. Empty if they are not known.

    An export has them in its evidence. Without that, a model that was tuned from a default one had the default recipe.
    """
    if not (manifest := stored_manifest(folder)):
        return {}
    config = folder / EVIDENCE_FOLDER / RUN_CONFIG_FILE
    if not config.is_file():
        default = config_for("summarize", {}).parameters
        is_default = manifest.task == "summarize" and manifest.base_model in (default.model.name, default.model.smaller)
        return default.model_dump(mode="json") if is_default else {}
    try:
        return dict(json.loads(config.read_bytes())["parameters"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{config} is damaged. Export the model again, or delete that file.") from error


def _require_data(given: Parameters, version: Version, parent: dict[str, Any]) -> None:
    """Raises an InputError if a model of the user's data would be stored anew with the built-in sample's test rows."""
    had_data = any(parent.get("data", {}).get(key) for key in _DATA_KEYS)
    if had_data and not any(getattr(given.data, key) for key in _DATA_KEYS):
        raise InputError(
            f"{version} learnt from your data, and with its new guard it would be tested on the built-in sample.\n"
            "Give the same --data as in its training."
        )
