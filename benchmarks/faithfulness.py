"""How well the rules and the judge agree with people's judgments of systems' summaries."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.harness import arguments, report
from gistline_core.config import DataSettings, ScoreSettings
from gistline_core.config.settings import DEFAULT_JUDGE
from gistline_core.inference.faithfulness.finding import DOUBTFUL_BELOW
from gistline_core.scoring.audit import summaries_in
from gistline_core.scoring.evaluation import score_all
from gistline_core.scoring.metrics.metric import Floats
from gistline_core.scoring.preparation import pin_metrics
from gistline_core.tasks import TASKS


def auc(scores: Floats, faithful: Any) -> float:
    """The area under the ROC curve, in percent, of the scores against the boolean labels."""
    return float(100 * mannwhitneyu(scores[faithful], scores[~faithful]).statistic / faithful.sum() / (~faithful).sum())


def measure() -> Iterator[dict[str, Any]]:
    """A table row for each labelled data set."""
    every_row = ScoreSettings(metrics=["unsupported", "faithfulness"], judge=DEFAULT_JUDGE, judge_rows=None)
    settings = pin_metrics(every_row, ["faithfulness"])
    for name in ("dialogues", "news-validation"):
        path = arguments().data / "faithfulness" / f"{name}.jsonl"
        summaries = summaries_in(DataSettings(path=str(path)), TASKS["summarize"].columns)
        faithful = np.array([row.columns["faithful"] for row in summaries.rows], bool)

        start = time.process_time()
        measured, _ = score_all(summaries, settings)
        seconds = (time.process_time() - start) / len(faithful)

        flagged = measured["unsupported"].rows[:, 0] > 0
        scores = measured["faithfulness"].rows[:, 0]
        doubted = scores < DOUBTFUL_BELOW
        draws = np.random.default_rng(0).integers(len(scores), size=(1000, len(scores)))
        low, high = np.percentile([auc(scores[rows], faithful[rows]) for rows in draws], [2.5, 97.5])
        yield {
            "Data": f"{name}, {len(faithful)} rows, {faithful.mean():.0%} faithful",
            "AUC": f"{auc(scores, faithful):.1f} ({low:.0f}–{high:.0f})",
            "Doubted: unfaithful, faithful": f"{doubted[~faithful].mean():.0%}, {doubted[faithful].mean():.0%}",
            "Flagged: unfaithful, faithful": f"{flagged[~faithful].mean():.0%}, {flagged[faithful].mean():.0%}",
            "CPU seconds a row": seconds,
        }


if __name__ == "__main__":
    report("faithfulness", measure())
