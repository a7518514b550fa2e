"""How much of a source is read and of a target is learnt, where the settings leave that to the data."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import psutil

from gistline_core.config import Parameters
from gistline_core.data.rows import Rows
from gistline_core.inference.families.family import Family
from gistline_core.messages import log

# Few steps, so that new rows seldom change the choice. A short row costs no more under a higher limit.
SOURCE_STEPS, TARGET_STEPS = (512, 768, 1024), (128, 192, 256, 384, 512)
_WHOLE_SHARE, _SAMPLED_ROWS, _MEMORY_SHARE = 0.95, 2000, 0.4


def fitted_lengths(
    family: Family, rows: Rows | None, prefix: str, parameters: Parameters, max_new_tokens: int
) -> tuple[int, int]:
    source, target = parameters.model.max_source_length, parameters.model.max_target_length
    if rows is None or (source and target):
        return source or SOURCE_STEPS[0], target or TARGET_STEPS[0]
    sample = rows.table().take(np.argsort(rows.keys().byteswap())[:_SAMPLED_ROWS])
    vocabulary, said = family.vocabulary(), []

    def choose(side: str, texts: list[str], steps: Sequence[int], most: float, fits: Callable[[int], bool]) -> int:
        encoded = vocabulary.encode([vocabulary.beginning(text, steps[-1]) for text in texts], side == "target")
        sizes = np.array([len(ids) for ids in encoded]) - vocabulary.room(0, side == "target")
        wanted = next((step for step in steps if (sizes <= step).mean() >= _WHOLE_SHARE), steps[-1])
        affordable = max(step for step in steps if step == steps[0] or (step <= wanted and fits(step)))
        length = int(min(affordable, most))
        bound = ", the model's limit" if length < affordable else ", as much as memory allows" * (length < wanted)
        said.append(f"{length:,} tokens of a {side}{bound} ({(sizes <= length).mean():.0%} of the rows fit)")
        return length

    def fits_memory(source: int, target: int) -> bool:
        config, train = family.transformers_config(), parameters.train
        floats = train.per_device_train_batch_size * activations(config, source, target, train.gradient_checkpointing)
        return bool(4 * floats <= _MEMORY_SHARE * psutil.virtual_memory().total)

    targets = [text for several in sample["targets"].to_pylist() for text in several]
    writes = target or choose(
        "target",
        targets,
        TARGET_STEPS,
        family.positions("decoder"),
        lambda step: fits_memory(source or SOURCE_STEPS[0], step),
    )
    sources = [prefix + text for text in sample["source"].to_pylist()]
    written = max(writes, max_new_tokens)
    reads = source or choose(
        "source", sources, SOURCE_STEPS, family.source_positions(written), lambda step: fits_memory(step, writes)
    )
    log.info(f"Lengths, from the training rows: {' and '.join(reversed(said))}")
    return reads, writes


def activations(config: Any, source: int, target: int, recomputed: bool) -> int:
    """Roughly how many numbers one example keeps for the backward pass."""
    layers = 2 if recomputed else config.num_hidden_layers
    a_layer = (source + target) * (16 * config.hidden_size + config.num_attention_heads * source)
    return int(layers * a_layer + 3 * (target or source) * config.vocab_size)
