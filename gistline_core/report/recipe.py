"""A run's settings, for another run: as a command, or as a config file."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from gistline_core.config import SPLITS, Parameters, load_config
from gistline_core.config.loading import nested
from gistline_core.config.section import flatten
from gistline_core.tasks import TASKS

CONFIG_FILE = "best.yaml"
# Paths say nothing to others, and a search has done its work.
_LEFT_OUT = (
    *("name", "promote", "output", "train.checkpoint_dir", "train.rendezvous"),
    *(f"data.{key}" for key in ("path", "corrections", *SPLITS)),
    *(f"search.{key}" for key in ("trials", "minutes", "space", "parallel", "seed")),
)


@dataclass(frozen=True)
class ConfigFile:
    path: Path


def recipe(parameters: Parameters) -> str:
    """The shell command that trains a model with these settings."""
    changed = _changed(parameters)
    flags = [f"--set {shlex.quote(f'{key}={json.dumps(value, ensure_ascii=False)}')}" for key, value in changed.items()]
    return " \\\n  ".join([f"gistline --pipeline {parameters.task} --data DATA", *flags])


def write_config(parameters: Parameters, chosen: dict[str, Any], folder: Path) -> ConfigFile:
    """What was `chosen` is stated also where it is today's default."""
    YAML().dump(nested(_changed(parameters) | chosen, {}), folder / CONFIG_FILE)
    return ConfigFile(folder / CONFIG_FILE)


def spelled(settings: dict[str, Any]) -> str:
    return ", ".join(
        f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in settings.items()
    )


def _changed(parameters: Parameters) -> dict[str, Any]:
    """The settings that differ from the task's defaults, by dotted key.

    Every `generate` key that the user set is among them, since a run would else choose its own value.
    """
    usual = TASKS[parameters.task].prepare(load_config(parameters.task).with_processes())
    defaults = dict(flatten(usual.model_dump(mode="json")))
    return {
        key: value
        for key, value in flatten(parameters.model_dump(mode="json"))
        if (key.startswith("generate.") or value != defaults.get(key)) and ".".join(key.split(".")[:2]) not in _LEFT_OUT
    }
