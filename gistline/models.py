"""Finds and loads a model by the name that the user gives, without ZenML's start-up."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gistline.stack import find_registry
from gistline_core.config.loading import load_config
from gistline_core.config.run import Parameters
from gistline_core.errors import InputError
from gistline_core.inference.loading import load_predictor
from gistline_core.inference.predictor import Predictor
from gistline_core.progress import log
from gistline_core.registry.pins import ModelPin, pin_model
from gistline_core.registry.starting_point import manifest_for_use, stored_manifest
from gistline_core.tasks import TASKS

_FIXED_IN_TRAINING = {"prefix", "max_source_length", "max_target_length"}


def open_model(
    reference: str,
    flags: Mapping[str, Any] | None = None,
    overrides: Iterable[str] = (),
    stack: str | None = None,
) -> tuple[ModelPin, Predictor]:
    flags = {"model.name": reference, **(flags or {})}
    own = load_config(None, (), flags, overrides).parameters
    registry = find_registry(stack)
    pin = pin_model(own.model, registry)
    folder = pin.fetch(registry)
    parameters = load_config(_task(own, folder), (), flags, overrides).parameters
    manifest = manifest_for_use(pin, folder, parameters, own.generate.model_dump(exclude_unset=True))
    return pin, load_predictor(folder, manifest)


def task_of(parameters: Parameters, stack: str | None) -> str:
    registry = find_registry(stack)
    return _task(parameters, pin_model(parameters.model, registry).fetch(registry, weights=False))


def _task(parameters: Parameters, folder: Path) -> str:
    """The task that the model was trained for. For a model that is not ours, the `task` setting."""
    task = stored.task if (stored := stored_manifest(folder)) else parameters.task
    if stored and (fixed := sorted(parameters.model.model_fields_set & _FIXED_IN_TRAINING)):
        log.warning(f"model.{fixed[0]} has no effect on a trained model; the `generate` settings do.")
    if task not in TASKS:
        raise InputError(f"task: there is no task {task}. There are: {', '.join(TASKS)}.")
    return task
