"""Every score is a function of its rows' summed statistics, so resampling or slicing the rows is cheap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gistline_core.config import ScoreSettings
from gistline_core.inference.device import Device
from gistline_core.inference.faithfulness.finding import Finding
from gistline_core.models.pins import ModelPin
from gistline_core.scoring.predictions import Predictions

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    direction: int = 1
    """+1 where higher is better, -1 where lower is."""
    scores_ability: ClassVar[str] = "generate"
    """That of the models whose output it can score."""
    comes_with: ClassVar[str | None] = None
    """It is measured unasked wherever the predictions have this count."""

    needs_source: ClassVar[bool] = False
    """Whether it holds an output against its source, and not against a reference."""
    needs_judge: ClassVar[bool] = False

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> "Statistics":
        """Unless a subclass knows better: the mean of the count that has its name."""
        return self.mean_of(predictions.counts(self.name), "")

    def aggregate(self, sums: Floats) -> Floats:
        """The score for each line of summed statistics."""
        means: Floats = sums[:, 0] / np.maximum(sums[:, 1], 1)
        return means

    def mean_of(self, numerators: ArrayLike, signature: str, denominators: ArrayLike = 1.0) -> "Statistics":
        """A mean over rows, or with `denominators` over tokens."""
        return Statistics(self, np.column_stack(np.broadcast_arrays(numerators, denominators)).astype(float), signature)


@dataclass(frozen=True)
class Statistics:
    metric: Metric
    rows: Floats
    """A line for each row."""
    signature: str
    """The settings that the score depends on."""
    findings: Sequence[Finding | None] = ()
    """For a metric of faithfulness, what it found in each row. None for a row that it skipped."""

    @property
    def measured(self) -> NDArray[np.bool_]:
        """A row that was skipped has only zeros."""
        return np.asarray(self.rows.any(axis=1))

    @property
    def score(self) -> float:
        return float(self.metric.aggregate(self.rows.sum(axis=0, keepdims=True))[0])

    def by_row(self) -> list[float | None]:
        scores = self.metric.aggregate(self.rows).round(4).tolist()
        return [score if measured else None for score, measured in zip(scores, self.measured, strict=True)]

    def __getitem__(self, rows: Any) -> "Statistics":
        return replace(self, rows=self.rows[rows], findings=())


class Scoring(ScoreSettings):
    """The settings with all that they point to pinned, so that a changed judge or function is scored afresh."""

    judge_pin: ModelPin | None = None
    code: dict[str, str] = {}
    device: Device | None = None
