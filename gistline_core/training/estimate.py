"""Estimates a training's steps and memory without loading the model's weights."""

from pathlib import Path

import pyarrow.compute as pc
import torch
from pydantic import BaseModel

from gistline_core.config import TrainSettings
from gistline_core.inference.families import family_of
from gistline_core.tasks.lengths import activations
from gistline_core.tasks.tokenization import Tokenized
from gistline_core.training.arguments import check_extra
from gistline_core.training.job import count_steps, effective_batch
from gistline_core.training.weights import load_for_training

_LIBRARIES_BYTES = 0.8e9
_BYTES_PER_FLOAT = 4


class Estimate(BaseModel):
    """The size of a training, as a dry run reports it."""

    examples: int
    effective_batch: int
    steps: int
    parameters: int
    memory_gb: float
    """A rough figure for each process, at the longest batch."""


def estimate_training(base_folder: Path, tokenized: Tokenized, settings: TrainSettings, processes: int) -> Estimate:
    """The examples, steps, parameters and memory that training this base model on these rows would take."""
    check_extra(settings)
    with torch.device("meta"):
        model = load_for_training(family_of(base_folder), pretrained=False)
    parameters = sum(weight.numel() for weight in model.parameters())

    table = tokenized["train"]
    longest_source = pc.max(pc.list_value_length(table["input_ids"])).as_py()
    longest_target = pc.max(pc.list_value_length(table["labels"])).as_py()
    floats_per_example = activations(model.config, longest_source, longest_target, settings.gradient_checkpointing)
    floats = _floats_per_parameter(settings) * parameters + settings.per_device_train_batch_size * floats_per_example

    _, steps = count_steps(settings, len(table), processes)
    return Estimate(
        examples=len(table),
        effective_batch=effective_batch(settings, processes),
        steps=steps,
        parameters=parameters,
        memory_gb=round((_BYTES_PER_FLOAT * floats + _LIBRARIES_BYTES) / 1e9, 1),
    )


def _floats_per_parameter(settings: TrainSettings) -> float:
    """How many floats training holds for each parameter: its weight, its gradient and the optimizer's moments."""
    if settings.lora.r:
        return 1.1  # only the small adapters have gradients and moments
    if settings.optim == "adamw":
        return 4
    return 2.1  # Adafactor's moments are factored, and so are small
