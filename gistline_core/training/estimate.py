"""What a training would take, worked out without its weights."""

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


class Estimate(BaseModel):
    examples: int
    effective_batch: int
    steps: int
    parameters: int
    memory_gb: float
    """A rough figure for each process, at the longest batch."""


def estimate_training(base_folder: Path, tokenized: Tokenized, settings: TrainSettings, processes: int) -> Estimate:
    check_extra(settings)
    with torch.device("meta"):
        model = load_for_training(family_of(base_folder), pretrained=False)
    config, parameters = model.config, sum(weight.numel() for weight in model.parameters())
    copies = 1.1 if settings.lora.r else 4 if settings.optim == "adamw" else 2.1  # weights, gradients, moments

    table = tokenized["train"]
    source, target = (pc.max(pc.list_value_length(table[column])).as_py() for column in ("input_ids", "labels"))
    an_example = activations(config, source, target, settings.gradient_checkpointing)
    floats = copies * parameters + settings.per_device_train_batch_size * an_example
    return Estimate(
        examples=len(table),
        effective_batch=effective_batch(settings, processes),
        steps=count_steps(settings, len(table), processes)[1],
        parameters=parameters,
        memory_gb=round((4 * floats + _LIBRARIES_BYTES) / 1e9, 1),
    )
