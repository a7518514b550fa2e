"""Which of a row's references to show first: the one that gave the output its score."""

from typing import Any

from gistline_core.config import ScoreSettings
from gistline_core.scoring.metrics import metric_for
from gistline_core.scoring.metrics.rouge import Rouge
from gistline_core.scoring.predictions import Predictions


def closest_first(prediction: dict[str, Any], metric: str, settings: ScoreSettings) -> list[int]:
    """The indices of a stored prediction's references, by its score against each, the best first.

    A metric other than ROUGE may read all references at once, so ROUGE-L stands in for it.
    """
    references = prediction["targets"]
    if len(references) == 1:
        return [0]
    rouge = metric_for(metric if isinstance(metric_for(metric), Rouge) else "rougeL")
    pairs = Predictions.of([prediction["prediction"]] * len(references), [[one] for one in references])
    scores = rouge.measure(pairs, settings).by_row()
    return sorted(range(len(references)), key=lambda index: -(scores[index] or 0))
