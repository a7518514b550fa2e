"""Every score is a function of its rows' summed statistics."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_LABELS = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "perplexity": "Perplexity",
    "accuracy": "Accuracy",
    "gen_len": "Length",
    "at_limit": "% at limit",
    "loss": "Loss",
}


@dataclass(frozen=True)
class Measured:
    """One metric over a set of rows."""

    rows: Floats
    """A line of statistics for each row."""
    signature: str


def ratio(numerators: ArrayLike, signature: str, denominators: ArrayLike = 1.0) -> Measured:
    """A mean over rows, or with `denominators` over tokens."""
    return Measured(np.column_stack(np.broadcast_arrays(numerators, denominators)).astype(float), signature)


def from_sums(metric: str, sums: Floats) -> Floats:
    """The score for each line of summed statistics."""
    if metric in ("bleu", "chrf"):
        from sacrebleu import BLEU, CHRF

        scorer: Any = BLEU() if metric == "bleu" else CHRF()
        return np.array([scorer._compute_score_from_stats(line).score for line in sums.tolist()])
    means: Floats = sums[:, 0] / np.maximum(sums[:, 1], 1)
    return np.exp(means) if metric == "perplexity" else means


def overall(metric: str, rows: Floats) -> float:
    return float(from_sums(metric, rows.sum(axis=0, keepdims=True))[0])


def direction(metric: str) -> int:
    """+1 where higher is better, -1 where lower is."""
    return -1 if metric in ("perplexity", "loss") else 1


def label(metric: str) -> str:
    return _LABELS.get(metric) or (metric.replace("rouge", "ROUGE-") if metric.startswith("rouge") else metric)
