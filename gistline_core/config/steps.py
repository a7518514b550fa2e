"""The per-step part of ZenML's run configuration, checked for the typos that ZenML lets through."""

import re
from typing import Any, Self

from pydantic import (
    ByteSize,
    ConfigDict,
    NonNegativeInt,
    PositiveFloat,
    TypeAdapter,
    field_validator,
    model_validator,
)

from gistline_core.config.section import Section, unknown_key

_TESTING = (
    "choose_decoding",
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
    "plan_search": "resolve_models",
    "choose_trial": "resolve_models",
    "monitor_drift": "predict_file",
    "split_input": "load_data",
    "join_shards": "load_data",
    "resolve_metrics": "resolve_models",
}
_NUMBERED = {"trial": "train_model", "shard": "predict_file"}


def configured_as(step: str) -> str:
    """The step whose settings this one has."""
    return _NUMBERED.get(step.partition("_")[0]) or SAME_STEP_AS.get(step, step)


"""The steps that take another's configuration."""
_PASSED_TO_ZENML = ("docker", "orchestrator", "step_operator", "experiment_tracker", "image_builder")


class Resources(Section):
    gpu_count: NonNegativeInt | None = None
    cpu_count: PositiveFloat | None = None
    memory: str | None = None

    @field_validator("memory")
    @classmethod
    def _has_a_unit(cls, memory: str | None) -> str | None:
        if memory is not None and not re.fullmatch(r"[0-9]+[KMGT]i?B", memory):
            raise ValueError("write a whole number and a unit, such as 16GB or 512MiB")
        return memory

    @property
    def memory_bytes(self) -> int:
        return TypeAdapter(ByteSize).validate_python(self.memory or 0)


class ZenMLSettings(Section):
    """Resources are ours to obey. Settings for Docker and for stack components pass through to ZenML."""

    model_config = ConfigDict(extra="allow")

    resources: Resources = Resources()

    @model_validator(mode="after")
    def _zenml_knows_the_rest(self) -> Self:
        for key in self.model_extra or {}:
            if re.split("[.:]", key)[0] not in _PASSED_TO_ZENML:
                raise ValueError(f"{key}: {unknown_key(key, ['resources', *_PASSED_TO_ZENML])}")
        return self


class StepConfig(Section):
    settings: ZenMLSettings = ZenMLSettings()
    step_operator: str | bool | None = None
    retry: dict[str, Any] | None = None
    environment: dict[str, str] | None = None
    secrets: list[str] | None = None


class Steps(Section):
    load_data: StepConfig = StepConfig()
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
