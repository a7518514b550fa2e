"""`score.extra_metrics`: the metrics of Hugging Face's `evaluate`, as our scores."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from gistline_core.errors import InputError
from gistline_core.scoring.bootstrap import INTERVAL_PERCENTILES, Score
from gistline_core.scoring.metrics.metric import Metric, Statistics
from gistline_core.scoring.predictions import Predictions

# A metric with one value for the whole set is computed afresh for each resample.
RECOMPUTED_RESAMPLES = 100


def load_metric(name: str) -> Any:
    """The metric that `evaluate.load` gives for a name or a folder. A failure to load it is an `InputError`."""
    import evaluate

    try:
        return evaluate.load(name, keep_in_memory=True)
    except (OSError, ImportError, ValueError) as error:
        raise InputError(
            f"score.extra_metrics: evaluate.load({name!r}) failed: {str(error).splitlines()[0]}\n"
            "Give a metric's name on the hub, or the folder that holds its script."
        ) from error


def per_row_titles(name: str) -> list[str]:
    """The titles of an `evaluate` metric's scores that have a value for each row, and so can be sliced and gated.

    They are found by running the metric on a few made-up rows.
    """
    probe = Predictions.of(["a b c d"] * 3, [["a b c d e"]] * 3)
    return [title for title, score in extra_scores(name, probe, None).items() if isinstance(score, Statistics)]


def extra_scores(name: str, predictions: Predictions, seed: int | None) -> dict[str, Statistics | Score]:
    """The numeric results of an `evaluate` metric, by title and on the metric's own scale.

    A result with a value for each row becomes `Statistics`. A result with one value for the whole set becomes a `Score`
    with a bootstrap interval, or is left out if `seed` is None.
    """
    import datasets

    metric = load_metric(name)
    input_forms = metric.features if isinstance(metric.features, list) else [metric.features]
    takes_several = any(not isinstance(form["references"], datasets.Value) for form in input_forms)
    texts = [row.text for row in predictions.rows]
    references = [row.references if takes_several else row.references[0] for row in predictions.rows]
    signature = f"evaluate:{metric.name}|refs:{'all' if takes_several else 'first'}"

    def compute(rows: Sequence[int]) -> dict[str, Any]:
        """The metric's results on the rows with these indices."""
        return dict(
            metric.compute(predictions=[texts[row] for row in rows], references=[references[row] for row in rows])
        )

    scores: dict[str, Statistics | Score] = {}
    count = len(texts)
    resampled: list[dict[str, Any]] = []
    for key, value in compute(range(count)).items():
        title = key if key == metric.name else f"{metric.name}_{key}"
        if isinstance(value, list) and len(value) == count and all(isinstance(item, Real) for item in value):
            scores[title] = Metric(title, title).mean_of(value, signature)
        elif isinstance(value, Real) and seed is not None:
            if not resampled:
                draws = np.random.default_rng(seed).integers(count, size=(RECOMPUTED_RESAMPLES, count))
                resampled = [compute(rows) for rows in draws.tolist()]
            low, high = np.percentile([result[key] for result in resampled], INTERVAL_PERCENTILES)
            full_signature = f"{signature}|bs:{RECOMPUTED_RESAMPLES}|seed:{seed}"
            scores[title] = Score(value=float(value), low=low, high=high, signature=full_signature)
    return scores
