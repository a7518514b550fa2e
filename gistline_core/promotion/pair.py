"""Two systems' evaluations, paired row by row."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.metrics import metric_for
from gistline_core.scoring.metrics.faithfulness import FAITHFULNESS
from gistline_core.scoring.metrics.metric import Metric, Statistics

DOUBTFUL = Metric("doubtful", "% doubtful", -1)
"""The percentage of summaries to which the judge or the rules object. It is worked out from the findings."""


@dataclass(frozen=True)
class Pair:
    """The evaluations of a candidate and its rival, on the same test rows."""

    candidate: Evaluation
    rival: Evaluation

    def statistics(self, metric: str, among: NDArray[np.bool_] | None = None) -> tuple[Statistics, Statistics]:
        """The candidate's statistics and the rival's, on the rows that were measured for both and learnt by neither.

        `among` is a mask that limits the rows further.
        """
        ours, theirs = self.candidate.statistics(metric), self.rival.statistics(metric)
        rows = ours.measured & theirs.measured & ~self.seen
        if among is not None:
            rows &= among
        return ours[rows], theirs[rows]

    @property
    def seen(self) -> NDArray[np.bool_]:
        """For each row, whether the candidate or the rival was trained on it."""
        return self.candidate.seen | self.rival.seen

    @property
    def metrics(self) -> list[str]:
        """The metrics that both have."""
        return [name for name in self.candidate.metrics if name in self.rival.metrics]

    def quality_metric(self, preferred: str) -> str | None:
        """The first metric of quality that both have, beginning with `preferred`. None if they have none.

        Other metrics cannot show that a job is done, since copying takes no time and invents nothing.
        """
        shared = (name for name in (preferred, *self.metrics) if name in self.metrics)
        return next((name for name in shared if metric_for(name).measures_quality), None)

    def doubts(self) -> tuple[Statistics, Statistics] | None:
        """Both systems' statistics in `DOUBTFUL`, on the rows that one judge read for both. None without a judge."""
        if FAITHFULNESS not in self.metrics:
            return None
        ours, theirs = self.candidate.statistics(FAITHFULNESS), self.rival.statistics(FAITHFULNESS)
        if ours.signature != theirs.signature:
            return None
        rows = ours.measured & theirs.measured & ~self.seen
        return _doubts(self.candidate)[rows], _doubts(self.rival)[rows]


def _doubts(system: Evaluation) -> Statistics:
    """Statistics that hold 100 for each row whose summary is doubtful, and 0 for the others."""
    return DOUBTFUL.mean_of([100 if finding and finding.doubtful else 0 for finding in system.findings], "")
