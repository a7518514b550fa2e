"""A whole run's configuration, in the shape of ZenML's run-config YAML.

It is checked for the typos that ZenML lets through.
"""

import re
from typing import Any, Self

from pydantic import (
    ByteSize,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    TypeAdapter,
    field_validator,
    model_validator,
)

from gistline_core.config.section import Section, unknown_key
from gistline_core.config.settings import Parameters, check_processes
from gistline_core.errors import InputError

_TESTING = (
    "choose_decoding",
    "choose_guard",
    "challenge_champion",
    "time_models",
    "evaluate_references",
    "evaluate_incumbent",
    "evaluate_base",
    "evaluate_champion",
    "predict_with_model",
    "predict_with_base",
    "predict_with_champion",
)
SAME_STEP_AS = dict.fromkeys(_TESTING, "evaluate_model") | {
    "compare_models": "promote_model",
    "plan_time": "train_model",
    "plan_search": "resolve_models",
    "choose_trial": "resolve_models",
    "guard_model": "predict_file",
    "monitor_drift": "predict_file",
    "split_input": "load_data",
    "join_shards": "load_data",
    "take_tested_rows": "load_data",
    "resolve_metrics": "resolve_models",
    "take_validation_rows": "load_data",
    "resolve_teacher": "label_rows",
    "add_labels": "load_data",
}
"""The steps that have no key under `steps:`, each with the step whose configuration it takes."""
_NUMBERED = {"trial": "train_model", "shard": "predict_file"}
"""The same for numbered steps, such as `trial_3`, by the first word of their names."""


def configured_as(step: str) -> str:
    """The name of the step whose configuration this step takes, such as `train_model` for `trial_3`.

    A step that has a key of its own under `steps:` gives its own name.
    """
    return _NUMBERED.get(step.partition("_")[0]) or SAME_STEP_AS.get(step, step)


_PASSED_TO_ZENML = ("docker", "orchestrator", "step_operator", "experiment_tracker", "image_builder")


class Resources(Section):
    """The GPUs, CPUs and memory that a step asks for. None means that it does not say."""

    gpu_count: NonNegativeInt | None = None
    cpu_count: PositiveFloat | None = None
    memory: str | None = None

    @field_validator("memory")
    @classmethod
    def _has_a_unit(cls, memory: str | None) -> str | None:
        """Refuses an amount of memory that is not a whole number with a unit."""
        if memory is not None and not re.fullmatch(r"[0-9]+[KMGT]i?B", memory):
            raise ValueError("write a whole number and a unit, such as 16GB or 512MiB")
        return memory

    @property
    def memory_bytes(self) -> int:
        """The memory in bytes, or 0 if none is asked for."""
        return TypeAdapter(ByteSize).validate_python(self.memory or 0)


class ZenMLSettings(Section):
    """The `settings:` of a run or a step.

    gistline itself obeys `resources`. Settings for Docker and for stack components pass through to ZenML.
    """

    model_config = ConfigDict(extra="allow")

    resources: Resources = Resources()

    @model_validator(mode="after")
    def _zenml_knows_the_rest(self) -> Self:
        """Refuses any key besides `resources` and those that are passed to ZenML."""
        for key in self.model_extra or {}:
            if re.split("[.:]", key)[0] not in _PASSED_TO_ZENML:
                raise ValueError(f"{key}: {unknown_key(key, ['resources', *_PASSED_TO_ZENML])}")
        return self


class StepConfig(Section):
    """The ZenML options of one step."""

    settings: ZenMLSettings = ZenMLSettings()
    step_operator: str | bool | None = None
    retry: dict[str, Any] | None = None
    environment: dict[str, str] | None = None
    secrets: list[str] | None = None


class Steps(Section):
    """The `steps:` of a config file. A step without a field here takes another's options (see `configured_as`)."""

    load_data: StepConfig = StepConfig()
    label_rows: StepConfig = StepConfig()
    resolve_models: StepConfig = StepConfig()
    tokenize_data: StepConfig = StepConfig()
    train_model: StepConfig = StepConfig()
    package_model: StepConfig = StepConfig()
    evaluate_model: StepConfig = StepConfig()
    evaluate_lead: StepConfig = StepConfig()
    register_model: StepConfig = StepConfig()
    promote_model: StepConfig = StepConfig()
    write_report: StepConfig = StepConfig()
    predict_file: StepConfig = StepConfig()


class RunConfig(Section):
    """All that a config file can state."""

    parameters: Parameters = Parameters()
    steps: Steps = Steps()
    settings: ZenMLSettings = ZenMLSettings()
    enable_cache: bool = True
    tags: list[str] = Field(default_factory=list)
    schedule: str | None = None
    """A cron expression. With one, the run is scheduled instead of started."""

    @field_validator("schedule", mode="before")
    @classmethod
    def _also_as_zenml_writes_it(cls, schedule: object) -> object:
        """The cron expression, whether it is given alone or in ZenML's form, `{cron_expression: ...}`."""
        if not isinstance(schedule, dict):
            return schedule
        if set(schedule) != {"cron_expression"}:
            raise ValueError('give a cron expression, such as "0 3 * * *", alone or as cron_expression')
        return schedule["cron_expression"]

    @model_validator(mode="after")
    def _cap_is_not_retried(self) -> Self:
        """Refuses to retry the teacher's step under a cap, since each try would send as many requests again."""
        retry = self.steps.label_rows.retry
        if self.parameters.teacher.max_requests is not None and retry and retry.get("max_retries") != 0:
            raise ValueError(
                "with steps.label_rows.retry, each try could send teacher.max_requests requests again. "
                "Set only one of the two"
            )
        return self

    def resources(self, step: str) -> Resources:
        """The resources of a step: its own settings, and the whole pipeline's for those that it leaves unset."""
        own: Resources = getattr(self.steps, step).settings.resources
        return self.settings.resources.model_copy(update=own.model_dump(exclude_none=True))

    def with_processes(self) -> Parameters:
        """The parameters with `train.processes` filled in: as the user set it, or else one for each GPU, or else 1.

        Raises an `InputError` if the processes, hosts and GPUs do not fit the other settings.
        """
        train = self.parameters.train
        gpus = self.resources("train_model").gpu_count
        processes = train.processes or gpus or 1

        check_processes(processes, gpus or processes)
        if train.sharding == "fsdp" and processes * train.nodes == 1:
            raise InputError("train.sharding=fsdp needs several processes. Raise gpu_count or train.nodes.")
        if train.nodes > 1 and self.parameters.search.most_trials:
            raise InputError("Each trial of a search runs on one host. Use search.parallel in place of train.nodes.")
        return self.parameters.model_copy(update={"train": train.model_copy(update={"processes": processes})})
