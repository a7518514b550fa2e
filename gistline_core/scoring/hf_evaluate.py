"""The bridge to Hugging Face's `evaluate`: our ROUGE as one of its metrics, and its metrics as our scores."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import datasets
import evaluate
import numpy as np

from gistline_core.errors import InputError
from gistline_core.scoring.bootstrap import Score, estimate
from gistline_core.scoring.rouge import measure_rouge
from gistline_core.scoring.statistics import overall, ratio

# A metric with one value for the whole set is computed afresh for each resample.
RECOMPUTED_RESAMPLES = 100


class Rouge(evaluate.Metric):  # type: ignore[misc]
    """`Rouge().compute(predictions=..., references=...)`: plain means from 0 to 100, with no download."""

    def _info(self) -> Any:
        text = datasets.Value("string")
        return evaluate.MetricInfo(
            description="ROUGE for every script.",
            citation="",
            features=[
                datasets.Features(predictions=text, references=datasets.Sequence(text)),
                datasets.Features(predictions=text, references=text),
            ],
        )

    def _compute(
        self,
        predictions: list[str],
        references: list[str | list[str]],
        metrics: Sequence[str] = ("rouge1", "rouge2", "rougeL", "rougeLsum"),
        stem: bool = True,
        combine: str = "best",
    ) -> dict[str, float]:
        several = [[row] if isinstance(row, str) else row for row in references]
        measured = measure_rouge(predictions, several, metrics, stem, combine)
        return {name: overall(name, measured[name].rows) for name in metrics}


def load_metric(name: str) -> Any:
    try:
        return evaluate.load(name, keep_in_memory=True)
    except (OSError, ImportError, ValueError) as error:
        raise InputError(
            f"score.extra_metrics: evaluate.load({name!r}) failed: {str(error).splitlines()[0]}\n"
            "Give a metric's name on the hub, or the folder that holds its script."
        ) from error


def extra_scores(
    name: str, predictions: Sequence[str], references: Sequence[Sequence[str]], seed: int
) -> dict[str, Score]:
    """Each number that the metric returns, on the metric's own scale."""
    metric = load_metric(name)
    forms = metric.features if isinstance(metric.features, list) else [metric.features]
    takes_several = any(not isinstance(form["references"], datasets.Value) for form in forms)
    given = [list(several) if takes_several else several[0] for several in references]
    signature = f"evaluate:{metric.name}|refs:{'all' if takes_several else 'first'}"

    def compute(rows: Sequence[int]) -> dict[str, Any]:
        return dict(metric.compute(predictions=[predictions[r] for r in rows], references=[given[r] for r in rows]))

    scores, count = {}, len(predictions)
    resampled: list[dict[str, Any]] = []
    for key, value in compute(range(count)).items():
        title = key if key == metric.name else f"{metric.name}_{key}"
        if isinstance(value, list) and len(value) == count and all(isinstance(one, Real) for one in value):
            scores[title] = estimate({title: ratio(value, signature)}, seed)[title]
        elif isinstance(value, Real):
            draws = np.random.default_rng(seed).integers(count, size=(RECOMPUTED_RESAMPLES, count))
            resampled = resampled or [compute(rows) for rows in draws.tolist()]
            low, high = np.percentile([result[key] for result in resampled], [2.5, 97.5])
            method = f"{signature}|bs:{RECOMPUTED_RESAMPLES}|seed:{seed}"
            scores[title] = Score(value=float(value), low=low, high=high, signature=method)
    return scores
