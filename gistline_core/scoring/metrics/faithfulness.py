"""The two measures of a summary against its source."""

from dataclasses import replace
from typing import Any

import numpy as np

from gistline_core.config import ScoreSettings
from gistline_core.inference.device import resolve_device
from gistline_core.inference.support.spans import unsupported_texts
from gistline_core.messages import progress_bar
from gistline_core.scoring.judge import load_judge
from gistline_core.scoring.metrics.metric import Metric, Statistics
from gistline_core.scoring.pinned import Scoring
from gistline_core.scoring.predictions import Predictions

_WORDS_A_ROW = 1000  # a sample of long sources has fewer rows, so that its cost stays bounded
_FEWEST_ROWS = 5
_ROWS_AT_ONCE = 8


class Unsupported(Metric):
    needs_source = True

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        spans = [unsupported_texts(row.text, row.source) for row in predictions.rows]
        return replace(self.mean_of([100 * bool(found) for found in spans], "rules:1|unit:percent"), details=spans)


class Faithfulness(Metric):
    needs_source = True

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        """A summary is as faithful as its weakest sentence. The details are its sentences' scores."""
        assert isinstance(settings, Scoring) and settings.judge_pin, "`pin_metrics` comes first"
        judge, rows = load_judge(settings.judge_pin, settings.device or resolve_device()), predictions.rows
        sample = _sample(predictions, settings)
        details: list[Any] = [None] * len(rows)
        with progress_bar("Judging", len(sample)) as bar:
            for start in range(0, len(sample), _ROWS_AT_ONCE):
                part = sample[start : start + _ROWS_AT_ONCE]
                found = judge.sentence_scores([rows[row].source for row in part], [rows[row].text for row in part])
                for row, scores in zip(part, found, strict=True):
                    details[row] = [round(score, 2) for score in scores]
                bar.update(len(part))
        signature = f"judge:{settings.judge_pin.name}@{settings.judge_pin.revision[:8]}|sentences:weakest"
        weakest, judged = [min(scores or [0]) for scores in details], [scores is not None for scores in details]
        return replace(self.mean_of(weakest, signature, judged), details=details)


def _sample(predictions: Predictions, settings: ScoreSettings) -> list[int]:
    """Rows are drawn in the same order for every system, so that they can be compared in pairs."""
    order = np.random.default_rng(settings.seed).permutation(len(predictions.rows))
    order = order[[not predictions.rows[row].absent for row in order]][: settings.judge_rows]
    if settings.judge_rows:
        words = np.cumsum([len(predictions.rows[row].source.split()) for row in order])
        order = order[: max(_FEWEST_ROWS, int((words <= settings.judge_rows * _WORDS_A_ROW).sum()))]
    return sorted(order.tolist())


METRICS = [Unsupported("unsupported", "% unsupported", -1), Faithfulness("faithfulness", "Faithfulness")]
