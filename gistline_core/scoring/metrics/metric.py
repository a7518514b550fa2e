"""A metric, and its statistics for each row.

Every score is a function of its rows' summed statistics, so resampling or slicing the rows is cheap.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import PositiveInt

from gistline_core.config import ScoreSettings
from gistline_core.config.evaluation import JUDGE_ROWS, JUDGE_ROWS_AGAINST_CHAMPION
from gistline_core.inference.device import Device
from gistline_core.inference.faithfulness.finding import Finding
from gistline_core.scoring.judge_pins import JudgePin
from gistline_core.scoring.predictions import Predictions

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Metric:
    """A way to score outputs: `measure` gives each row's statistics, and `aggregate` turns their sums into a score."""

    name: str
    label: str
    direction: int = 1
    """+1 where higher is better, -1 where lower is."""
    scores_ability: ClassVar[str] = "generate"
    """The ability of the models whose output this metric can score."""
    comes_with: ClassVar[str | None] = None
    """The name of a count. Predictions that have this count are measured in this metric without being asked."""

    needs_source: ClassVar[bool] = False
    """Whether the metric compares an output with its source, and not with a reference."""
    needs_judge: ClassVar[bool] = False
    measures_quality: ClassVar[bool] = True
    """Whether a better score means a job better done. A fast, short or copied output need not do the job at all."""
    is_descriptive: ClassVar[bool] = False
    """Whether the metric only helps to read the faithfulness scores. Nothing is chosen or promoted by it."""

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> "Statistics":
        """Each row's statistics in this metric. By default, those of a mean of the count that has the metric's name."""
        return self.mean_of(predictions.counts(self.name), "")

    def aggregate(self, sums: Floats) -> Floats:
        """The score for each line of summed statistics. By default, the first column divided by the second."""
        means: Floats = sums[:, 0] / np.maximum(sums[:, 1], 1)
        return means

    def mean_of(self, numerators: ArrayLike, signature: str, denominators: ArrayLike = 1.0) -> "Statistics":
        """Statistics whose score is the sum of the rows' numerators over the sum of their denominators.

        That is a mean over rows by default, and a mean over tokens if the denominators count tokens.
        """
        rows = np.column_stack(np.broadcast_arrays(numerators, denominators)).astype(float)
        return Statistics(self, rows, signature)


@dataclass(frozen=True)
class Statistics:
    """One metric's sufficient statistics for each row, from which the score of any set of rows follows."""

    metric: Metric
    rows: Floats
    """A matrix with a line for each row, and a column for each statistic."""
    signature: str
    """The settings that the score depends on."""
    findings: Sequence[Finding | None] = ()
    """For a metric of faithfulness, what it found in each row. None for a row that it skipped."""
    seconds: float = 0.0
    """For a metric that a judge gives, the judge's time for one row."""

    @property
    def measured(self) -> NDArray[np.bool_]:
        """For each row, whether it was measured. A row that was skipped has only zeros."""
        return np.asarray(self.rows.any(axis=1))

    @property
    def score(self) -> float:
        """The metric's score over all the rows."""
        return float(self.metric.aggregate(self.rows.sum(axis=0, keepdims=True))[0])

    def by_row(self) -> list[float | None]:
        """Each row's own score, rounded to four decimals. None for a row that was not measured."""
        scores = self.metric.aggregate(self.rows).round(4).tolist()
        return [score if measured else None for score, measured in zip(scores, self.measured, strict=True)]

    def __getitem__(self, rows: Any) -> "Statistics":
        """The statistics of the rows that a NumPy index selects, without their findings."""
        return replace(self, rows=self.rows[rows], findings=())


class Scoring(ScoreSettings):
    """Score settings with the judge and the user's code pinned, so that a change to either causes a new scoring."""

    judge_rows: PositiveInt | None = JUDGE_ROWS
    judge_pin: JudgePin | None = None
    judge_missing: bool = False
    """Whether faithfulness was asked for, and dropped because its judge is not available."""
    code: dict[str, str] = {}
    """For each of the user's metrics, a hash of its file."""
    device: Device | None = None

    def against_champion(self, asked: ScoreSettings) -> Self:
        """These settings for two models of which one is the champion, given what the user `asked` for."""
        if self.judge_pin and asked.judge_rows == "auto":
            return self.model_copy(update={"judge_rows": JUDGE_ROWS_AGAINST_CHAMPION})
        return self
