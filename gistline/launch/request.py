"""What the user asked for, checked as far as it can be before anything heavy is imported."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gistline.launch.stack import find_registry
from gistline_core.config import Parameters, RunConfig, load_config
from gistline_core.errors import InputError
from gistline_core.inference.device import Device
from gistline_core.inference.manifest import Manifest
from gistline_core.inference.predictor import Predictor
from gistline_core.messages import log
from gistline_core.models.folder import stored_manifest
from gistline_core.models.pins import ModelPin, pin_model
from gistline_core.registry.client import Registry
from gistline_core.tasks import TASKS
from gistline_core.tasks.model_setup import set_up
from gistline_core.training.search.plan import searched_space

USES_A_MODEL = ("evaluate", "predict", "monitor")
PIPELINES = (*TASKS, *USES_A_MODEL)
_FIXED_IN_TRAINING = {"prefix", "max_source_length", "max_target_length"}


@dataclass(frozen=True)
class Request:
    pipeline: str
    config: RunConfig
    stack: str | None = None
    decoding: dict[str, Any] = field(default_factory=dict)
    """The `generate` keys that the user set, which override a model's stored ones."""


def build_request(
    pipeline: str,
    files: Iterable[str | Path] = (),
    flags: Mapping[str, Any] | None = None,
    overrides: Iterable[str] = (),
    stack: str | None = None,
) -> Request:
    if pipeline not in PIPELINES:
        raise InputError(f"There is no pipeline {pipeline}. There are: {', '.join(PIPELINES)}.")
    task, own = pipeline, load_config(None, files, flags, overrides).parameters
    if pipeline in USES_A_MODEL:
        if "name" not in own.model.model_fields_set:
            raise InputError(f"The {pipeline} pipeline needs a model: --model NAME, NAME@N, a folder or a hub id.")
        if pipeline == "predict" and not (own.data.path and own.output):
            raise InputError("The predict pipeline needs --data PATH and --output FILE.")
        if pipeline == "monitor" and not own.data.path:
            raise InputError("The monitor pipeline needs --data PATH: a server's record folder, or a table of texts.")
        _, task, stored = _named_model(own, find_registry(stack))
    config = load_config(task, files, flags, overrides)
    if config.parameters.task != task:
        raise InputError(f"These settings are for the task {config.parameters.task}, and this run is {task}.")
    parameters = TASKS[task].prepare(config.with_processes())
    if parameters.search.most_trials:
        if pipeline in USES_A_MODEL or not parameters.train.trains:
            raise InputError("--search is for a run that trains.")
        searched_space(parameters)
    if parameters.shards > 1 and pipeline != "predict":
        raise InputError("shards is for the predict pipeline. To spread a training, see train.nodes.")
    if pipeline == "evaluate" and stored:
        parameters = parameters.model_copy(update={"data": parameters.data.reading(stored.inputs)})
    return Request(
        pipeline,
        config.model_copy(update={"parameters": parameters}),
        stack,
        own.generate.model_dump(exclude_unset=True),
    )


def open_model(
    reference: str,
    flags: Mapping[str, Any] | None = None,
    overrides: Iterable[str] = (),
    stack: str | None = None,
    device: Device | None = None,
) -> tuple[ModelPin, Predictor]:
    """Loads a model for use in this process, without ZenML's start-up."""
    from gistline_core.inference.loading import load_predictor

    pin = ready_pin(reference, flags, overrides, registry := find_registry(stack))
    return pin, load_predictor(pin.fetch(registry), pin.manifest, device)


def ready_pin(
    reference: str, flags: Mapping[str, Any] | None, overrides: Iterable[str], registry: Registry
) -> ModelPin:
    flags = {"model.name": reference, **(flags or {})}
    own = load_config(None, (), flags, overrides).parameters
    pin, task, _ = _named_model(own, registry)
    parameters = load_config(task, (), flags, overrides).parameters
    return set_up(pin, registry, parameters, decoding=own.generate.model_dump(exclude_unset=True))


def _named_model(parameters: Parameters, registry: Registry) -> tuple[ModelPin, str, Manifest | None]:
    """With the task that it was trained for. For a model that is not ours, the `task` setting."""
    pin = pin_model(parameters.model, registry)
    task = stored.task if (stored := stored_manifest(pin.fetch(registry, weights=False))) else parameters.task
    if stored and (fixed := sorted(parameters.model.model_fields_set & _FIXED_IN_TRAINING)):
        log.warning(f"model.{fixed[0]} has no effect on a trained model; the `generate` settings do.")
    if task not in TASKS:
        raise InputError(f"task: there is no task {task}. There are: {', '.join(TASKS)}.")
    return pin, task, stored
