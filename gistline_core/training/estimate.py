"""Estimates a training's steps and memory without loading the model's weights."""

from pathlib import Path

import pyarrow.compute as pc
from pydantic import BaseModel

from gistline_core.config import TrainSettings
from gistline_core.inference.families import family_of
from gistline_core.tasks.lengths import activations
from gistline_core.tasks.tokenization import Tokenized
from gistline_core.training.arguments import check_extra
from gistline_core.training.costs import BYTES_PER_FLOAT, count_weights, floats_per_parameter
from gistline_core.training.job import count_steps, effective_batch

_LIBRARIES_BYTES = 0.8e9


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
    family = family_of(base_folder)
    config, parameters = family.transformers_config(), count_weights(family)

    table = tokenized["train"]
    longest_source = pc.max(pc.list_value_length(table["input_ids"])).as_py()
    longest_target = pc.max(pc.list_value_length(table["labels"])).as_py()
    floats_per_example = activations(config, longest_source, longest_target, settings.gradient_checkpointing)
    floats = floats_per_parameter(settings) * parameters + settings.per_device_train_batch_size * floats_per_example

    _, steps = count_steps(settings, len(table), processes)
    return Estimate(
        examples=len(table),
        effective_batch=effective_batch(settings, processes),
        steps=steps,
        parameters=parameters,
        memory_gb=round((BYTES_PER_FLOAT * floats + _LIBRARIES_BYTES) / 1e9, 1),
    )
