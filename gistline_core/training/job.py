"""A training's inputs (`Job`) and its report (`TrainingRecord`). Both are JSON, so that they can cross processes."""

import math
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from gistline_core.config import TrainSettings
from gistline_core.data.rows import Splits
from gistline_core.files import hash_files, hash_values
from gistline_core.inference.device import Device
from gistline_core.inference.manifest import Decoding, Manifest
from gistline_core.messages import log
from gistline_core.models.pins import ModelPin
from gistline_core.scoring.metrics.user_function import code_hash_of

# These change how a training is carried out, not what it learns.
_FREE_TO_CHANGE_WHEN_RESUMING = {
    "per_device_train_batch_size",
    "gradient_accumulation_steps",
    "gradient_checkpointing",
    "dataloader_num_workers",
    "logging_steps",
    "save_steps",
    "save_minutes",
    "save_total_limit",
    "checkpoint_dir",
    "resume_from_checkpoint",
    "compile",
    "sharding",
    "rendezvous",
    "keep_top_score",
}

_MIN_DEFAULT_EPOCHS = 3
_MAX_DEFAULT_EPOCHS = 6
_ENOUGH_EXAMPLES = 7500  # over all epochs
_MIN_VALIDATION_ROWS = 50  # with fewer, validation cannot tell which epoch is the best


class ValidationSettings(BaseModel):
    """What the validation scores depend on beyond the `train` settings. Those scores choose the best weights."""

    max_new_tokens: int | None = None
    """None: as many as the longest training target."""
    stop_loops: bool = False
    metric_fingerprint: str | None = None
    """Where a user's function is the metric: a hash of its file, and of the rows' other columns, which it may read."""

    @classmethod
    def of(cls, settings: TrainSettings, decoding: Decoding, splits: Splits) -> Self:
        """The validation settings for a model with this decoding, or the defaults if validation is turned off."""
        if settings.eval_strategy == "no":
            return cls()
        validation = cls(max_new_tokens=decoding.max_new_tokens, stop_loops=decoding.stop_loops)
        if code := code_hash_of(settings.metric_for_best_model):
            rows = splits.with_columns("validation").path
            validation.metric_fingerprint = hash_values(code, hash_files([rows], rows.parent))
        return validation


class TrainingStart(ModelPin):
    """The pinned model that a training starts from, and how that training is validated.

    Its manifest has the default decoding, so that the other `generate` keys never cause a new training.
    """

    validation: ValidationSettings = ValidationSettings()

    @classmethod
    def of(cls, pin: ModelPin, validation: ValidationSettings) -> Self:
        """The training start for a pin, with its decoding reset. `set_up` must have given the pin a manifest."""
        assert pin.manifest
        manifest = pin.manifest.model_copy(update={"decoding": Decoding()})
        return cls(**dict(pin.run_as(manifest)), validation=validation)


class Recipe(BaseModel):
    """All that decides what a training learns. A checkpoint is resumed only by a job with an equal recipe."""

    inputs_fingerprint: str
    random_init: bool
    dropout: float | None
    effective_batch: int
    processes: int
    validation: ValidationSettings
    settings: TrainSettings

    def document(self) -> dict[str, Any]:
        """The recipe as JSON data for storing, without the settings that may change when resuming."""
        return self.model_dump(mode="json", exclude={"settings": _FREE_TO_CHANGE_WHEN_RESUMING})


class Job(BaseModel):
    """One training: its model, rows, settings and machine."""

    base_folder: Path
    splits: Path
    tokenized: Path
    inputs_fingerprint: str
    """A hash of the base model and the rows."""
    code: str = ""
    """A hash of the training code and its libraries. It is no part of the recipe: checkpoints outlast upgrades."""
    manifest: Manifest
    validation: ValidationSettings = ValidationSettings()
    settings: TrainSettings
    random_init: bool = False
    dropout: float | None = None
    device: Device = Device()
    processes: int = 1
    """The number of processes on each host."""
    checkpoint_root: Path
    workdir_name: str | None = None
    """The folder under `checkpoint_root` in which an earlier run began this training, if there is one."""
    prune_below: list[float] = []
    """For a search's trial, the score to reach by each validation, signed so that higher is better."""

    @property
    def world_size(self) -> int:
        """The number of training processes on all hosts together."""
        return self.processes * self.settings.nodes

    @property
    def effective_batch(self) -> int:
        """The number of examples in one optimizer step, over all processes and micro-batches."""
        return effective_batch(self.settings, self.processes)

    @property
    def recipe(self) -> Recipe:
        """The parts of this job that decide its result, and so which checkpoints it can resume."""
        return Recipe(
            inputs_fingerprint=self.inputs_fingerprint,
            random_init=self.random_init,
            dropout=self.dropout,
            effective_batch=self.effective_batch,
            processes=self.processes,
            validation=self.validation,
            settings=TrainSettings(**self.settings.model_dump(exclude=_FREE_TO_CHANGE_WHEN_RESUMING)),
        )

    @property
    def workdir(self) -> Path:
        """The folder of this training's checkpoints. A new one is named by the recipe, so that equal jobs share it."""
        return self.checkpoint_root / (self.workdir_name or hash_values(self.recipe.document())[:16])

    @property
    def finished(self) -> Path:
        """The folder with the final weights and the record. It exists only once training has succeeded."""
        return self.workdir / "finished"


class TrainingRecord(BaseModel):
    """How a training went: its steps, mean loss, speed, hardware and logged history."""

    steps: int = 0
    loss: float = 0.0
    examples_per_second: float = 0.0
    resumed_from_step: int | None = None
    best_step: int | None = None
    best_step_reason: str | None = None
    stopped_early: bool = False
    micro_batch: int = 0
    device: str = ""
    precision: str = ""
    forward_pass: str = ""
    processes: int = 0
    history: list[dict[str, float]] = []
    """A line for each log and each validation, with its `step`."""

    def curve(self, name: str) -> list[tuple[int, float]]:
        """The (step, value) pairs of one logged quantity, such as `eval_loss`. Empty if it was never logged."""
        return [(int(line["step"]), line[name]) for line in self.history if name in line]


def effective_batch(settings: TrainSettings, processes: int) -> int:
    """The number of examples in one optimizer step, with `processes` processes on each host."""
    return settings.per_device_train_batch_size * settings.gradient_accumulation_steps * processes * settings.nodes


def count_steps(settings: TrainSettings, examples: int, processes: int) -> tuple[int, int]:
    """The number of optimizer steps in one epoch, and the number in the whole training."""
    assert settings.num_train_epochs is not None, "`with_epochs` comes first"
    per_epoch = math.ceil(examples / effective_batch(settings, processes))
    return per_epoch, settings.max_steps or math.ceil(per_epoch * settings.num_train_epochs)


def with_epochs(settings: TrainSettings, splits: Splits) -> TrainSettings:
    """The settings with `num_train_epochs` filled in, if the user has not set it: 3, or up to 6 for few rows.

    Some small data sets gain much from more epochs while others overfit. So more are given only where the best weights
    are kept, and there are enough validation rows to find them.
    """
    if settings.num_train_epochs is not None:
        return settings

    epochs = _MIN_DEFAULT_EPOCHS
    rows = len(splits["train"])
    keeps_best = settings.load_best_model_at_end and len(splits["validation"]) >= _MIN_VALIDATION_ROWS
    if keeps_best and not settings.max_steps and _ENOUGH_EXAMPLES // rows > _MIN_DEFAULT_EPOCHS:
        epochs = min(_ENOUGH_EXAMPLES // rows, _MAX_DEFAULT_EPOCHS)
        log.info(
            f"Training for {epochs} epochs, since there are only {rows:,} training rows. "
            "The epoch that does best on the validation rows is kept."
        )
    return settings.model_copy(update={"num_train_epochs": float(epochs)})
