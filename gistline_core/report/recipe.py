"""A run's settings, for another run: as a command, or as a config file."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from gistline_core.config import SPLITS, Parameters
from gistline_core.config.loading import defaults_for, nested
from gistline_core.config.section import flatten
from gistline_core.tasks import TASKS

CONFIG_FILE = "best.yaml"
# A recipe leaves out names and paths, which mean nothing to others, and a search and a budget, whose outcome it states.
_LEFT_OUT = (
    *("name", "promote", "output", "train.checkpoint_dir", "train.rendezvous"),
    *("minutes", "model.smaller"),
    *(f"data.{key}" for key in ("path", "corrections", *SPLITS)),
    *(f"search.{key}" for key in ("trials", "minutes", "space", "parallel", "seed")),
)


@dataclass(frozen=True)
class ConfigFile:
    """A YAML file of settings, which another run can take as its config."""

    path: Path


def recipe(parameters: Parameters) -> str:
    """The shell command that trains a model with these settings."""
    lines = [f"gistline --pipeline {parameters.task} --data DATA"]
    for key, value in _changed_settings(parameters).items():
        assignment = f"{key}={json.dumps(value, ensure_ascii=False)}"
        lines.append(f"--set {shlex.quote(assignment)}")
    return " \\\n  ".join(lines)


def write_config(parameters: Parameters, chosen: dict[str, Any], folder: Path) -> ConfigFile:
    """Writes the settings that differ from the defaults into the folder as YAML, and returns that file.

    The `chosen` settings override the others, and are written even where they equal a default, which may change.
    """
    YAML().dump(nested(_changed_settings(parameters) | chosen, {}), folder / CONFIG_FILE)
    return ConfigFile(folder / CONFIG_FILE)


def spelled(settings: dict[str, Any]) -> str:
    """The settings as one line of text, such as `num_beams=4, length_penalty=0.8`."""
    return ", ".join(
        f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in settings.items()
    )


def setting_in_words(value: Any) -> str:
    """One setting's value as a user would write it, or `not set`."""
    if value is None:
        return "not set"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _changed_settings(parameters: Parameters) -> dict[str, Any]:
    """The settings that differ from the task's defaults, by dotted key, except those in `_LEFT_OUT`.

    The model and every `generate` key that was set are among them, since a run would otherwise choose its own value.
    """
    default_parameters = TASKS[parameters.task].prepare(defaults_for(parameters).with_processes())
    defaults = dict(flatten(default_parameters.model_dump(mode="json")))
    changed = {}
    for key, value in flatten(parameters.model_dump(mode="json")):
        setting = ".".join(key.split(".")[:2])  # such as `search.space`, for any key inside it
        if setting in _LEFT_OUT:
            continue
        if key == "model.name" or key.startswith("generate.") or value != defaults.get(key):
            changed[key] = value
    if "train.metric_for_best_model" in changed:  # it may follow from the gate, and would now count as the user's
        changed["train.keep_top_score"] = parameters.train.keep_top_score
    return changed
