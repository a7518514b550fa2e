"""Estimates the seconds that a run's training and testing take with one model on one machine.

The constants were fitted to runs of flan-t5-large on two cores.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gistline_core.config import Parameters, TrainSettings
from gistline_core.config.evaluation import JUDGE_ROWS
from gistline_core.data.rows import Rows, Splits
from gistline_core.inference.families.family import Family
from gistline_core.inference.manifest import Decoding
from gistline_core.inference.sentences import split_sentences
from gistline_core.tasks.lengths import SOURCE_STEPS
from gistline_core.training.speed import Machine

# The operations that one weight of an encoder-decoder costs for each token, at the machine's measured speed.
_TRAINING_WITH_LORA = 7.5
_TRAINING_EVERY_WEIGHT = 10.0
_WRITING_IN_INT8 = 1.5
_WRITING_IN_FLOAT32 = 3.0
_JUDGING_A_SUMMARY = 1.3e11  # operations
_SUMMARIES_JUDGED_PER_ROW = 5  # the model's, the untuned model's, the lead, the reference and its planted errors
_SECONDS_PER_WEIGHT_TO_STORE = 4e-8  # to save, hash, convert or load a model once
_SECONDS_OF_THE_PIPELINE = 55

BYTES_PER_FLOAT = 4
_FLOATS_PER_WEIGHT_TO_CONVERT = 4
_SAMPLED_ROWS = 200
_CHARACTERS_TO_COUNT = 4000  # of a text; the rest is taken to have as many tokens a character


@dataclass(frozen=True)
class Costs:
    """The time and the memory that a run with one model needs."""

    examples: int
    """The training examples of an epoch."""
    seconds_per_example: float
    seconds_per_validation: float
    other_seconds: float
    """All but training and validation: storing the model, testing it and its baselines, and judging."""
    memory: float
    """The bytes that the run needs."""


def count_weights(family: Family) -> int:
    """The number of a model's weights, from its config alone."""
    import torch

    from gistline_core.training.weights import load_for_training

    with torch.device("meta"):
        return sum(weight.numel() for weight in load_for_training(family, pretrained=False).parameters())


def floats_per_parameter(settings: TrainSettings) -> float:
    """How many floats training holds for each parameter: its weight, its gradient and the optimizer's moments."""
    if settings.lora.r:
        return 1.1  # only the small adapters have gradients and moments
    if settings.optim == "adamw":
        return 4
    return 2.1  # Adafactor's moments are factored, and so are small


def estimate_costs(
    family: Family, parameters: Parameters, decoding: Decoding, splits: Splits, machine: Machine
) -> Costs:
    """The costs of a run with these parameters. A champion's test is left out, so that a promotion changes no plan."""
    train = parameters.train
    weights = count_weights(family)
    # In an encoder-decoder, a token passes through only half of the weights.
    work = weights if family.is_encoder_decoder else 2 * weights
    limit = parameters.model.max_source_length or SOURCE_STEPS[-1]

    def seconds_to_write(rows: Rows, operations: float, truncates: bool) -> float:
        """The time to load the model, and to write an output for each row."""
        tokens = len(rows) * _tokens(family, _sample(rows)).clip(max=limit if truncates else np.inf).mean()
        return float(weights * _SECONDS_PER_WEIGHT_TO_STORE + tokens * work * operations / machine.writing_flops)

    sample = _sample(splits["train"])
    tokens = _tokens(family, sample)
    examples = [_examples_of(row, length / limit, parameters) for row, length in zip(sample, tokens, strict=True)]
    tokens_per_example = float(np.average(tokens.clip(max=limit), weights=examples))
    training = _TRAINING_WITH_LORA if train.lora.r else _TRAINING_EVERY_WEIGHT
    gpus = (train.processes or 1) if machine.has_cuda else 1

    writing = _WRITING_IN_INT8 if decoding.quantization == "int8" else _WRITING_IN_FLOAT32
    testing = seconds_to_write(splits["test"], writing, decoding.long_inputs == "truncate")
    judged = min(len(splits["test"]), JUDGE_ROWS) * _SUMMARIES_JUDGED_PER_ROW if parameters.score.judge else 0
    return Costs(
        examples=round(len(splits["train"]) * np.mean(examples)),
        seconds_per_example=tokens_per_example * work * training / (machine.training_flops * gpus * train.nodes),
        seconds_per_validation=seconds_to_write(splits["validation"], _WRITING_IN_FLOAT32, truncates=True),
        other_seconds=_SECONDS_OF_THE_PIPELINE
        + weights * _SECONDS_PER_WEIGHT_TO_STORE
        + 2 * testing  # the trained model and the untuned one
        + judged * _JUDGING_A_SUMMARY / machine.writing_flops,
        memory=BYTES_PER_FLOAT * weights * max(floats_per_parameter(train) + 1, _FLOATS_PER_WEIGHT_TO_CONVERT),
    )


def _sample(rows: Rows) -> list[dict[str, Any]]:
    """An evenly spaced sample of the rows."""
    count = len(rows)
    return rows.take(np.arange(0, count, max(1, count // _SAMPLED_ROWS)))


def _tokens(family: Family, rows: list[dict[str, Any]]) -> np.ndarray:
    """For each row, the tokens of its source and its first target together."""
    texts = [f"{row['source']} {row['targets'][0]}" for row in rows]
    encoded = family.vocabulary().encode([text[:_CHARACTERS_TO_COUNT] for text in texts])
    scales = [max(1, len(text) / _CHARACTERS_TO_COUNT) for text in texts]
    return np.array([len(ids) * scale for ids, scale in zip(encoded, scales, strict=True)])


def _examples_of(row: dict[str, Any], parts: float, parameters: Parameters) -> int:
    """The most training examples that a row gives. `parts` is its length, as a multiple of what the model reads.

    A long source gives one for each part that supports a sentence of the target, and one for a digest.
    """
    targets = row["targets"] if parameters.model.all_references else row["targets"][:1]
    if parts <= 1:
        return len(targets)
    return sum(min(math.ceil(parts), len(split_sentences(target))) + 1 for target in targets)
