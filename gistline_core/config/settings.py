"""The settings under `parameters:`, a class for each section. `None` means that the run chooses."""

import re
from collections.abc import Iterator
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

from gistline_core.config.section import Section
from gistline_core.errors import InputError
from gistline_core.inference.manifest import DEFAULT_JUDGE, Decoding
from gistline_core.inference.preprocessing import OFF
from gistline_core.inference.records import Inputs, template_columns

SPLITS = ("train", "validation", "test")


class DataSettings(Section):
    """Where the rows are and how to read them."""

    path: str | None = None
    """A file, a folder, a remote path or `hf:ID`. Unset, with no split files: the built-in sample."""
    train: str | list[str] | None = None
    validation: str | list[str] | None = None
    test: str | list[str] | None = None
    corrections: str | None = None
    source: str | list[str] | None = None
    template: str | None = None
    target: str | list[str] | None = None
    preprocess: str | None = None
    """`FILE.py:FUNCTION`, from a text to a text. `off` uses a model that was trained with one without it."""
    encoding: str | None = None
    max_train_rows: PositiveInt | None = None
    max_eval_rows: PositiveInt | None = None

    validation_share: float = Field(default=0.1, gt=0, lt=0.5)
    """The share of the training data that is held out when no validation split is given."""
    test_share: float = Field(default=0.1, gt=0, lt=0.5)
    separator: str | None = Field(default=None, pattern=r'^([^"\r\n]|tab)$')
    """One character, or `tab`. Unset: detected."""
    quoted: bool | None = None
    """Whether double quotes wrap cells (true) or belong to the text (false). Unset: detected."""
    columns: list[str] | None = Field(default=None, min_length=1)
    """Names for the columns of a table that has no header row."""
    printed_lists: bool | None = None
    """Whether a cell such as `['a', 'b']` is a list. Unset: it is where most cells of its column are such."""
    sheet: str | None = None
    field: str | None = None
    """The key of a JSON document that holds the records. A dot reaches into an inner object."""
    hub_config: str | None = None
    hub_revision: str | None = None

    @field_validator("preprocess", mode="before")
    @classmethod
    def _off_in_any_spelling(cls, preprocess: object) -> object:
        """`off` for `false`, `none` or `off` in any case. None only means that nothing was said, so it stays."""
        is_off = preprocess is not None and str(preprocess).lower() in ("false", "none", OFF)
        return OFF if is_off else preprocess

    @model_validator(mode="after")
    def _template_fits(self) -> Self:
        """Refuses a template that leaves out a column of `source`."""
        if self.template is not None and not set(template_columns(self.template)) >= set(listed(self.source)):
            raise ValueError("data.template must use every column of data.source")
        return self

    @property
    def sources(self) -> list[str]:
        """The names of the source columns, from the template or else from `source`. Empty if none are named."""
        return template_columns(self.template) if self.template else listed(self.source)

    @property
    def targets(self) -> list[str]:
        """The names of the target columns. Empty if none are named."""
        return listed(self.target)

    def files_of(self, key: str) -> list[str]:
        """The paths that the setting named `key`, such as `train`, gives. Empty if it is unset."""
        return listed(getattr(self, key))

    def reading(self, inputs: Inputs | None) -> Self:
        """These settings with a model's own source columns and template, if the model needs them.

        The settings are returned unchanged if they name a source, or if the model reads a single column as it is.
        """
        if self.sources or not (inputs and inputs.is_composed):
            return self
        return self.model_copy(update={"source": inputs.columns, "template": inputs.template})


def listed(names: str | list[str] | None) -> list[str]:
    """A setting that takes one name or several, as a list. None and the empty text give an empty list."""
    if not names:
        return []
    return [names] if isinstance(names, str) else list(names)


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


JUDGE_KEY_VARIABLE = "GISTLINE_JUDGE_KEY"
JUDGE_ROWS = 40
JUDGE_ROWS_AGAINST_CHAMPION = 200
BY_LENGTH = "source_length"
"""The name of the built-in slice, which groups rows by the length of their sources."""


class ScoreSettings(Section):
    """What is measured on held-out rows."""

    metrics: list[str] = Field(default=["rouge1", "rouge2", "rougeL", "rougeLsum"], min_length=1)
    extra_metrics: list[str] = Field(default_factory=list)
    stem: bool = True
    references: Literal["best", "mean"] = "best"
    language: str | None = None
    seed: NonNegativeInt = 0
    judge: str | None = Field(default=DEFAULT_JUDGE, min_length=1)
    """A hub id, a folder, or the base URL of an OpenAI-compatible endpoint. None turns the judge off."""
    judge_model: str | None = Field(default=None, min_length=1)
    """The name of the endpoint's model."""
    judge_rows: PositiveInt | Literal["auto"] | None = "auto"
    """None: all rows. `auto`: `JUDGE_ROWS`, and `JUDGE_ROWS_AGAINST_CHAMPION` where a champion is at stake."""
    slices: list[str] = Field(default_factory=list)

    @field_validator("judge", mode="before")
    @classmethod
    def _off_in_any_spelling(cls, judge: object) -> object:
        """None for `false`, `none` or `off` in any case, and else the judge's name unchanged."""
        return None if str(judge).lower() in ("false", "none", "off") else judge

    @property
    def judge_is_endpoint(self) -> bool:
        """Whether the judge is an endpoint, to which the texts are sent."""
        return str(self.judge).lower().startswith(("http://", "https://"))

    def including(self, *metrics: str) -> "ScoreSettings":
        """A copy of the settings whose `metrics` also has these metrics, each listed once.

        A user's metric that is given once as `FILE.py:FUNCTION` may be named by its function alone elsewhere.
        """
        wanted = [*self.metrics, *metrics]
        with_file = {metric_name(metric): metric for metric in wanted if ":" in metric}
        unique = dict.fromkeys(with_file.get(metric, metric) for metric in wanted)
        return self.model_copy(update={"metrics": list(unique)})


class GateSettings(Section):
    """What a candidate must show to become the champion."""

    metric: str = "rougeL"
    level: float = Field(default=0.05, ge=0.001, le=0.5)
    min_gain: NonNegativeFloat = 0.0
    max_loss_if_truer: float | None = Field(default=0.05, gt=0, lt=1)
    """The share of the champion's score that a clearly truer model may lose. None: only a gain promotes."""
    floors: dict[str, float] = Field(default_factory=dict)
    min_rows: int = Field(default=10, ge=2)
    max_degenerate_share: float = Field(default=0.2, ge=0, le=1)

    incumbent: str | None = None
    keep_faithful: bool = True
    max_slice_drop: NonNegativeFloat | None = None
    count_tries: bool = True

    @property
    def primary(self) -> str:
        """The name of the gate's metric, without the file of a user's metric."""
        return metric_name(self.metric)


class ReportSettings(Section):
    """What the report shows of the data."""

    text: bool = True
    """Whether the report may quote the data. Unless it is set, a run that uses a version follows that version's."""
    max_rows: NonNegativeInt = 1000


def metric_name(metric: str) -> str:
    """The name by which a metric is known: `FUNCTION` for a user's `FILE.py:FUNCTION`, and else the name as given."""
    return metric.rpartition(":")[2]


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
        noun = "GPUs" if gpus > 1 else "GPU"
        raise InputError(
            f"train.processes is {processes}, with {gpus} {noun} a host. Each process needs its own.\n"
            "Lower it, or leave it out."
        )


MOST_TRIALS_BY_TIME = 30
"""The limit on the trials of a search that is given only a time budget."""
_SEARCHABLE = (
    "train.",
    "generate.",
    "model.name",
    "model.dropout",
    "model.prefix",
    "model.max_source_length",
    "model.max_target_length",
)


class Range(Section):
    """A range of values to search. It holds only whole numbers if both its ends are whole."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        """Refuses ends that are not in ascending order, and a logarithmic range that is not above 0."""
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and with log above 0")
        return self


class SearchSettings(Section):
    """What is chosen on the validation rows."""

    decoding: bool = True
    trials: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    space: dict[str, Range | list[Any]] = Field(default_factory=dict)
    parallel: PositiveInt = 1
    seed: NonNegativeInt = 0

    @field_validator("space", mode="before")
    @classmethod
    def _by_dotted_keys(cls, space: Any) -> Any:
        """The search space as a flat mapping from dotted keys to a list or a `Range`.

        A key that cannot be searched is refused, and so is one without values.
        """
        if not isinstance(space, dict):
            return space

        dotted = dict(_leaves(space))
        for key, values in dotted.items():
            if not key.startswith(_SEARCHABLE):
                raise ValueError(f"{key} cannot be searched; these can: {', '.join(_SEARCHABLE).replace('.,', '.*,')}")
            if not values or not isinstance(values, dict | list | Range):
                raise ValueError(
                    f"give {key} a list of values, or a range such as {{low: 1e-4, high: 1e-2, log: true}}"
                )
        return {
            key: Range.model_validate(values) if isinstance(values, dict) else values for key, values in dotted.items()
        }

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        """Refuses a search space that comes with neither a number of trials nor a time budget."""
        if self.space and not self.most_trials:
            raise ValueError("search.space needs --search N, or search.minutes")
        return self

    @property
    def most_trials(self) -> int:
        """The largest number of trials that the search may run. It is 0 if there is no search."""
        if self.trials:
            return self.trials
        return MOST_TRIALS_BY_TIME if self.minutes else 0


def _leaves(space: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each dotted key of a nested search space with its values. A mapping with `low` or `high` is a value."""
    for key, value in space.items():
        is_group = isinstance(value, dict) and value and not {"low", "high"} & set(value)
        if is_group:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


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
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    generate: Decoding = Decoding()
    """Only the keys that were set count. For the others, a model's own decoding comes before these defaults."""
    search: SearchSettings = SearchSettings()
    score: ScoreSettings = ScoreSettings()
    gate: GateSettings = GateSettings()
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
