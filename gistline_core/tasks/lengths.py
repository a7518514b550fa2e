"""Chooses the token limits for sources and targets from the training rows, where the settings leave them open."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gistline_core.config import Parameters, TrainSettings
from gistline_core.data.rows import Rows
from gistline_core.inference.families.family import Family
from gistline_core.inference.vocabulary import Vocabulary
from gistline_core.messages import log

# There are few steps, so that new rows seldom change the choice. A short row costs no more under a higher limit.
SOURCE_STEPS = (512, 768, 1024)
TARGET_STEPS = (128, 192, 256, 384, 512)

_WHOLE_SHARE = 0.95  # of the texts, which a limit should leave uncut
# What a batch's activations may take. It is the same on every machine, so that one command gives one model.
_ACTIVATION_BYTES = 8e9
_SAMPLED_ROWS = 2000
_BYTES_PER_FLOAT = 4


def fitted_lengths(
    family: Family, rows: Rows | None, prefix: str, parameters: Parameters, max_new_tokens: int
) -> tuple[int, int]:
    """The token limits for a source and for a target.

    A limit that the user set is kept. Another is fitted to the training rows, or without rows is the smallest step.
    """
    source_limit = parameters.model.max_source_length
    target_limit = parameters.model.max_target_length
    if rows is None or (source_limit and target_limit):
        return source_limit or SOURCE_STEPS[0], target_limit or TARGET_STEPS[0]

    # The high bytes of a key choose its split, so the low bytes choose the sample.
    sample = rows.take(np.argsort(rows.keys().byteswap())[:_SAMPLED_ROWS])
    vocabulary = family.vocabulary()
    descriptions = []

    if not target_limit:
        targets = [text for row in sample for text in row["targets"]]
        fits = partial(_fits_memory, family, parameters.train, source_limit or SOURCE_STEPS[0])
        target_limit, description = _choose_limit(vocabulary, "target", targets, family.positions("decoder"), fits)
        descriptions.append(description)

    if not source_limit:
        sources = [prefix + row["source"] for row in sample]
        model_limit = family.source_positions(max(target_limit, max_new_tokens))
        fits = partial(_fits_memory, family, parameters.train, target_length=target_limit)
        source_limit, description = _choose_limit(vocabulary, "source", sources, model_limit, fits)
        descriptions.insert(0, description)

    log.info(f"Lengths, from the training rows: {' and '.join(descriptions)}")
    return source_limit, target_limit


def _choose_limit(
    vocabulary: Vocabulary, side: str, texts: list[str], model_limit: float, fits_memory: Callable[[int], bool]
) -> tuple[int, str]:
    """The token limit for one side (`source` or `target`), and a description of that limit for the log.

    The limit is the smallest step that leaves nearly all texts whole, unless memory or the model allows less.
    """
    is_target = side == "target"
    steps = TARGET_STEPS if is_target else SOURCE_STEPS
    encoded = vocabulary.encode([vocabulary.beginning(text, steps[-1]) for text in texts], is_target)
    special_tokens = sum(map(len, vocabulary.marks(is_target)))
    sizes = np.array([len(ids) for ids in encoded]) + special_tokens

    wanted = next((step for step in steps if (sizes <= step).mean() >= _WHOLE_SHARE), steps[-1])
    affordable = max(step for step in steps if step == steps[0] or (step <= wanted and fits_memory(step)))
    limit = int(min(affordable, model_limit))

    reason = ""
    if limit < affordable:
        reason = ", the model's limit"
    elif limit < wanted:
        reason = f", so that a batch stays within {_ACTIVATION_BYTES / 1e9:.0f} GB"
    return limit, f"{limit:,} tokens of a {side}{reason} ({(sizes <= limit).mean():.0%} of the rows fit)"


def _fits_memory(family: Family, train: TrainSettings, source_length: int, target_length: int) -> bool:
    """Whether the activations of a batch with these lengths fit into `_ACTIVATION_BYTES`."""
    per_example = activations(family.transformers_config(), source_length, target_length, train.gradient_checkpointing)
    batch_bytes = _BYTES_PER_FLOAT * train.per_device_train_batch_size * per_example
    return batch_bytes <= _ACTIVATION_BYTES


def activations(config: Any, source_length: int, target_length: int, recomputed: bool) -> int:
    """Roughly how many floats one example keeps for the backward pass. `recomputed` means gradient checkpointing."""
    config = config.get_text_config()  # some encoder-decoders state their sizes for each stack
    layers = 2 if recomputed else config.num_hidden_layers
    per_token = 16 * config.hidden_size + config.num_attention_heads * source_length
    per_layer = (source_length + target_length) * per_token
    logits = (target_length or source_length) * config.vocab_size
    return int(layers * per_layer + 3 * logits)
