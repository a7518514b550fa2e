"""What a training is given, and what it reports. Both are JSON, so they can cross to torchrun's workers."""

import math
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from gistline_core.config import TrainSettings
from gistline_core.files import hash_values
from gistline_core.hashed_settings import identity
from gistline_core.inference.device import Device
from gistline_core.inference.manifest import Manifest

# These change how a training is carried out, not what it learns.
_FREE_TO_CHANGE_WHEN_RESUMING = {
    *("per_device_train_batch_size", "gradient_accumulation_steps", "gradient_checkpointing", "dataloader_num_workers"),
    *("logging_steps", "save_steps", "save_minutes", "save_total_limit", "checkpoint_dir", "resume_from_checkpoint"),
    *("compile", "sharding", "rendezvous"),
}


class Job(BaseModel):
    base_folder: Path
    splits: Path
    tokenized: Path
    inputs_fingerprint: str
    """Of the base model and the rows."""
    code: str = ""
    """A hash of the training code and its libraries. It is no part of the identity: checkpoints outlast upgrades."""
    manifest: Manifest
    validation_decoding: dict[str, Any] = {}
    settings: TrainSettings
    random_init: bool = False
    dropout: float | None = None
    device: Device = Device()
    processes: int = 1
    """On each host."""
    checkpoint_root: Path
    prune_below: list[float] = []

    @property
    def world_size(self) -> int:
        return self.processes * self.settings.nodes

    @property
    def effective_batch(self) -> int:
        return effective_batch(self.settings, self.processes)

    @property
    def identity(self) -> str:
        """A checkpoint is taken up only by a job with the same identity. It is part of the stored format."""
        recipe = identity(self.settings, exclude=_FREE_TO_CHANGE_WHEN_RESUMING)
        start = (self.inputs_fingerprint, self.random_init, self.dropout)
        return hash_values(start, recipe, self.effective_batch, self.processes)[:16]

    @property
    def workdir(self) -> Path:
        return self.checkpoint_root / self.identity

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
