"""What a training is given, and what it reports. Both are JSON, so they can cross to torchrun's workers."""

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
    *("per_device_train_batch_size", "gradient_accumulation_steps", "gradient_checkpointing", "dataloader_num_workers"),
    *("logging_steps", "save_steps", "save_minutes", "save_total_limit", "checkpoint_dir", "resume_from_checkpoint"),
    *("compile", "sharding", "rendezvous"),
}


class ValidationSettings(BaseModel):
    """What the validation scores depend on beyond the `train` settings. Those scores choose the best weights."""

    max_new_tokens: int | None = None
    """None: as many as the longest training target."""
    stop_loops: bool = False
    metric_fingerprint: str | None = None
    """Where a user's function is the metric: a hash of its file, and of the rows' other columns, which it may read."""

    @classmethod
    def of(cls, settings: TrainSettings, decoding: Decoding, splits: Splits) -> Self:
        """The validation settings of a model that will decode in this way. Without validation, the defaults."""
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
        """The start of a training from a pin that `set_up` has given a manifest."""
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
        """The recipe as it is stored, without the settings that are free to change."""
        return self.model_dump(mode="json", exclude={"settings": _FREE_TO_CHANGE_WHEN_RESUMING})


class Job(BaseModel):
    """One training: its model, rows, settings and machine."""

    base_folder: Path
    splits: Path
    tokenized: Path
    inputs_fingerprint: str
    """Of the base model and the rows."""
    code: str = ""
    """A hash of the training code and its libraries. It is no part of the recipe: checkpoints outlast upgrades."""
    manifest: Manifest
    validation: ValidationSettings = ValidationSettings()
    settings: TrainSettings
    random_init: bool = False
    dropout: float | None = None
    device: Device = Device()
    processes: int = 1
    """On each host."""
    checkpoint_root: Path
    workdir_name: str | None = None
    """The folder under `checkpoint_root` in which an earlier run began this training, if there is one."""
    prune_below: list[float] = []

    @property
    def world_size(self) -> int:
        return self.processes * self.settings.nodes

    @property
    def effective_batch(self) -> int:
        return effective_batch(self.settings, self.processes)

    @property
    def recipe(self) -> Recipe:
        """What decides this job's result, and so which checkpoints it can resume."""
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
        """The folder of this training's checkpoints. A new one is named by its recipe, so that equal jobs meet there."""
        return self.checkpoint_root / (self.workdir_name or hash_values(self.recipe.document())[:16])

    @property
    def finished(self) -> Path:
        """Appears, with the weights and the record, only when training has ended well."""
        return self.workdir / "finished"


class TrainingRecord(BaseModel):
    steps: int = 0
    loss: float = 0.0
    examples_per_second: float = 0.0
    resumed_from_step: int | None = None
    best_step: int | None = None
    stopped_early: bool = False
    micro_batch: int = 0
    device: str = ""
    precision: str = ""
    forward_pass: str = ""
    processes: int = 0
    history: list[dict[str, float]] = []
    """A line for each log and each validation, with its `step`."""

    def curve(self, name: str) -> list[tuple[int, float]]:
        return [(int(line["step"]), line[name]) for line in self.history if name in line]


def effective_batch(settings: TrainSettings, processes: int) -> int:
    return settings.per_device_train_batch_size * settings.gradient_accumulation_steps * processes * settings.nodes


def count_steps(settings: TrainSettings, examples: int, processes: int) -> tuple[int, int]:
    """Optimizer steps in an epoch, and in all."""
    assert settings.num_train_epochs is not None, "`with_epochs` comes first"
    per_epoch = math.ceil(examples / effective_batch(settings, processes))
    return per_epoch, settings.max_steps or math.ceil(per_epoch * settings.num_train_epochs)


_FEWEST, _MOST = 3, 6
_ENOUGH_EXAMPLES = 7500
_ROWS_TO_FIND_THE_BEST = 50


def with_epochs(settings: TrainSettings, splits: Splits) -> TrainSettings:
    """Some small data gains much from more epochs and other overfits, so they need a validation that can tell."""
    if settings.num_train_epochs is not None:
        return settings
    epochs, rows = _FEWEST, len(splits["train"])
    keeps_best = settings.load_best_model_at_end and len(splits["validation"]) >= _ROWS_TO_FIND_THE_BEST
    if keeps_best and not settings.max_steps and _ENOUGH_EXAMPLES // rows > _FEWEST:
        epochs = min(_ENOUGH_EXAMPLES // rows, _MOST)
        log.info(f"Epochs: {epochs}, since {rows:,} training rows are few. The best in validation is kept.")
    return settings.model_copy(update={"num_train_epochs": float(epochs)})
