"""What the user asked for, checked as far as it can be before anything heavy is imported."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gistline.scheduling.expression import checked
from gistline_core.config.loading import load_config
from gistline_core.config.run import RunConfig
from gistline_core.errors import InputError
from gistline_core.tasks import TASKS

USES_A_MODEL = ("evaluate", "predict")
PIPELINES = (*TASKS, *USES_A_MODEL)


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
    task, decoding = pipeline, {}
    if pipeline in USES_A_MODEL:
        from gistline.models import task_of

        own = load_config(None, files, flags, overrides).parameters
        if "name" not in own.model.model_fields_set:
            raise InputError(f"The {pipeline} pipeline needs a model: --model NAME, NAME@N, a folder or a hub id.")
        if pipeline == "predict" and not (own.data.path and own.output):
            raise InputError("The predict pipeline needs --data PATH and --output FILE.")
        task, decoding = task_of(own, stack), own.generate.model_dump(exclude_unset=True)
    config = load_config(task, files, flags, overrides)
    if config.parameters.task != task:
        raise InputError(f"These settings are for the task {config.parameters.task}, and this run is {task}.")
    schedule = None if config.schedule is None else checked(config.schedule)
    parameters = TASKS[task].prepare(config.with_processes())
    config = config.model_copy(update={"parameters": parameters, "schedule": schedule})
    return Request(pipeline, config, stack, decoding)
