"""All the settings under `parameters:`, and the sections for the model and its training.

`None` means that the run chooses.
"""

import re
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SerializerFunctionWrapHandler,
    field_serializer,
    field_validator,
    model_validator,
)

from gistline_core.config.cost import CostSettings
from gistline_core.config.data import DataSettings
from gistline_core.config.evaluation import GateSettings, ReportSettings, ScoreSettings, metric_name
from gistline_core.config.fallback import FallbackSettings
from gistline_core.config.guard import GuardSettings
from gistline_core.config.search import SearchSettings
from gistline_core.config.section import Section
from gistline_core.config.teacher import TeacherSettings
from gistline_core.errors import InputError, plural
from gistline_core.inference.manifest import Decoding


class T5Model(StrEnum):
    """The T5 sizes that `--model` takes by name."""

    SMALL = "small"
    BASE = "base"
    LARGE = "large"

    @property
    def hub_id(self) -> str:
        """The model's id on the Hugging Face hub."""
        return f"google-t5/t5-{self.value}"


class ModelSettings(Section):
    """Which model to start from, and how text is presented to it."""

    name: str = Field(default=T5Model.SMALL.value, min_length=1)
    """Where the user names none, `summarize` takes the model and the settings of `configs/flan_t5.yaml`."""
    smaller: str | None = Field(default=None, min_length=1)
    """The model to take if `name` does not fit the time budget or the memory."""
    revision: str | None = None
    local_files_only: bool = False
    random_init: bool = False
    dropout: float | None = Field(default=None, ge=0, lt=1)
    prefix: str | None = None
    languages: tuple[str, str] | None = None
    keep_line_breaks: bool = True
    max_source_length: int | None = Field(default=None, ge=8)
    max_target_length: int | None = Field(default=None, ge=2)
    """For this and for `max_source_length`, None means the length that the training rows need."""
    all_references: bool = True
    max_unknown_share: float = Field(default=0.05, ge=0, le=1)


class LoraSettings(Section):
    """The LoRA adapters. With a rank `r` of 0 there are none, and every weight is trained."""

    r: NonNegativeInt = 0
    alpha: PositiveInt = 32
    dropout: float = Field(default=0.0, ge=0, lt=1)
    target_modules: list[str] | None = None


class TrainSettings(Section):
    """The training recipe. Keys that Hugging Face's `TrainingArguments` also has mean the same here."""

    num_train_epochs: NonNegativeFloat | None = None
    """None: as the number of rows suggests."""
    max_steps: PositiveInt | None = None
    per_device_train_batch_size: PositiveInt = 8
    gradient_accumulation_steps: PositiveInt = 1
    seed: int = Field(default=42, ge=0, lt=2**32)

    optim: Literal["adamw", "adafactor"] = "adamw"
    learning_rate: PositiveFloat | None = 5e-4
    lr_scheduler_type: Literal["linear", "cosine", "polynomial", "constant", "inverse_sqrt"] = "linear"
    warmup_steps: NonNegativeInt = 0
    adafactor_warmup_init: bool = False
    weight_decay: NonNegativeFloat = 0.0
    max_grad_norm: NonNegativeFloat = 1.0
    label_smoothing_factor: float = Field(default=0.0, ge=0, lt=1)
    mlm_probability: float = Field(default=0.15, gt=0, le=1)
    lora: LoraSettings = LoraSettings()

    logging_steps: PositiveInt = 10
    eval_strategy: Literal["no", "epoch", "steps"] = "epoch"
    eval_steps: PositiveInt | None = None
    load_best_model_at_end: bool | None = None
    """None: on, where there is validation."""
    metric_for_best_model: str | None = None
    """None: the gate's metric, where that needs no judge."""
    keep_top_score: bool | None = None
    """Whether the top score wins however small its lead. None: on, where the user set `metric_for_best_model`."""
    early_stopping_patience: PositiveInt | None = None

    save_steps: PositiveInt | None = None
    save_minutes: PositiveFloat = 5
    save_total_limit: PositiveInt = 2
    checkpoint_dir: str | None = None
    resume_from_checkpoint: str | None = None

    precision: Literal["auto", "fp32", "bf16"] = "auto"
    gradient_checkpointing: bool = False
    dataloader_num_workers: NonNegativeInt = 0
    processes: PositiveInt | None = None
    nodes: PositiveInt = 1
    rendezvous: str | None = Field(default=None, pattern=r"^[\w.-]+:\d{1,5}$")
    sharding: Literal["none", "fsdp"] = "none"
    fast_path: bool = True
    compile: bool = False
    extra: dict[str, Any] = Field(default_factory=dict)

    @property
    def best_metric(self) -> str:
        """The name of the validation score by which the best weights are chosen. It is `loss` if none is set."""
        return metric_name(self.metric_for_best_model or "loss")

    @property
    def trains(self) -> bool:
        """Whether any training happens: False for 0 epochs without `max_steps`.

        A run without training only gives a registered model's weights other decoding settings.
        """
        return bool(self.max_steps) or self.num_train_epochs != 0

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        """Refuses settings that contradict each other, and names every conflict."""
        relative_steps = self.learning_rate is None
        needs_validation = self.load_best_model_at_end or self.early_stopping_patience
        conflicts = {
            "learning_rate can be null only with optim: adafactor": relative_steps and self.optim == "adamw",
            "with learning_rate: null, Adafactor has its own schedule: leave warmup_steps at 0": (
                relative_steps and self.warmup_steps
            ),
            "sharding: fsdp needs optim: adamw": self.sharding == "fsdp" and self.optim != "adamw",
            "adafactor_warmup_init needs learning_rate: null": self.adafactor_warmup_init and not relative_steps,
            "eval_strategy: steps and eval_steps go together": (
                (self.eval_strategy == "steps") != bool(self.eval_steps)
            ),
            "choosing the best model or stopping early needs validation: set eval_strategy": (
                needs_validation and self.eval_strategy == "no"
            ),
        }
        if found := [message for message, applies in conflicts.items() if applies]:
            raise ValueError("; ".join(found))
        return self


def check_processes(processes: int, gpus: int) -> None:
    """Raises an `InputError` if a host would have more training processes than GPUs."""
    if processes > gpus:
        raise InputError(
            f"train.processes is {processes}, but a host has {plural(gpus, 'GPU')}. Each process needs its own GPU.\n"
            "Lower train.processes, or leave it out."
        )


NAME_PATTERN = r"\w[\w.-]{0,99}"


class Parameters(Section):
    """All that a config file has under `parameters:`. The defaults are those of `summarize`."""

    task: str = "summarize"
    name: str | None = None
    promote: bool = True
    output: str | None = None
    minutes: PositiveFloat | Literal["auto"] | None = None
    """The time budget of a run that trains. `auto` grows with the rows, and None sets no limit."""
    shards: int = Field(default=1, ge=1, le=256)
    data: DataSettings = DataSettings()
    teacher: TeacherSettings = TeacherSettings()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    generate: Decoding = Decoding()
    """Only the keys that were set count. For the others, a model's own decoding comes before these defaults."""
    search: SearchSettings = SearchSettings()
    score: ScoreSettings = ScoreSettings()
    gate: GateSettings = GateSettings()
    guard: GuardSettings = GuardSettings()
    fallback: FallbackSettings = FallbackSettings()
    cost: CostSettings = CostSettings()
    report: ReportSettings = ReportSettings()

    @field_validator("name")
    @classmethod
    def _usable_as_a_model(cls, name: str | None) -> str | None:
        """Refuses a name that `--model` could not refer to: a T5 size, or one that does not fit `NAME_PATTERN`."""
        if name in list(T5Model):
            raise ValueError("small, base and large name the T5 sizes; choose another name")
        if name is not None and not re.fullmatch(NAME_PATTERN, name):
            raise ValueError("use at most 100 letters, digits, dots, dashes and underscores")
        return name

    @field_serializer("generate")
    def _only_the_keys_that_were_set(self, generate: Decoding) -> dict[str, Any]:
        """Serializes `generate` as only the keys that were set.

        A step gets its arguments as JSON, and must still be able to tell a set key from a default.
        """
        return self.fixed_decoding

    @field_serializer("report", mode="wrap")
    def _text_only_if_it_was_set(
        self, report: ReportSettings, serialize: SerializerFunctionWrapHandler
    ) -> dict[str, Any]:
        """Serializes `report` without `text` unless that was set, so that a step can tell it from the default."""
        left_out = {"text"} - report.model_fields_set
        return {key: value for key, value in serialize(report).items() if key not in left_out}

    @field_serializer("score", mode="wrap")
    def _guards_judge_only_if_it_was_set(
        self, score: ScoreSettings, serialize: SerializerFunctionWrapHandler
    ) -> dict[str, Any]:
        """Serializes `score` without an unset `judge` where a guard is asked for, which then takes the model's own."""
        left_out = {"judge"} - score.model_fields_set if self.guard.is_set else set()
        return {key: value for key, value in serialize(score).items() if key not in left_out}

    @property
    def fixed_decoding(self) -> dict[str, Any]:
        """The `generate` keys that the user set, with their values."""
        return self.generate.model_dump(exclude_unset=True)

    def with_decoding(self, keys: dict[str, Any] | None) -> Self:
        """A copy in which these `generate` keys are set too."""
        return self.model_copy(update={"generate": Decoding(**self.fixed_decoding | (keys or {}))})

    @property
    def registered_name(self) -> str:
        """The name under which the model is registered: `name`, or else the task's."""
        return self.name or self.task

    @property
    def test_scores(self) -> ScoreSettings:
        """The score settings for the test rows: the metrics asked for, and those that the gate needs."""
        return self.score.including(self.gate.metric, *self.gate.floors)
