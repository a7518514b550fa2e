"""The rule that chooses an epoch, a decoding or a trial. It ignores differences that the rows cannot show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gistline_core.scoring.bootstrap import paired_test
from gistline_core.scoring.metrics import label, metric_for
from gistline_core.scoring.metrics.faithfulness import FAITHFULNESS, UNSUPPORTED
from gistline_core.scoring.metrics.metric import Statistics

Candidate = Mapping[str, Statistics]
"""A candidate's statistics, by metric. All candidates have the same rows."""
StoredCandidate = dict[str, list[list[float]]]
"""The same as JSON data. It holds numbers, and no text of any row."""

FEWEST_ROWS = 5
"""The fewest rows that can show a difference. By chance alone, four rows all favour one side in 1 of 16 cases."""
_SIGNIFICANCE_LEVEL = 0.05
_TOLERATED_SCORE_LOSS = 0.05
"""The share of the top score that a clearly truer candidate may give up."""
_OBJECTIONS = {UNSUPPORTED: "has clearly more unsupported summaries", FAITHFULNESS: "is clearly less true by the judge"}


@dataclass(frozen=True)
class Choice:
    """The index of the chosen candidate, and what spoke against the preferred one."""

    index: int
    objection: str | None
    """The end of a sentence about the first candidate, such as `is clearly worse in ROUGE-L`. None if it is chosen."""


def choose(candidates: Sequence[Candidate], primary: str, comparisons: int = 1) -> Choice:
    """The first of the candidates, which come in order of preference, that is not clearly worse than another.

    Candidates are dropped in three rounds:

    1. Those that score clearly worse than the best in the `primary` metric, and by more than is tolerated.
    2. Those that are clearly less true than the truest, first by the rules and then by the judge.
    3. Those that score clearly worse than the best of the rest, since only being truer excuses a lower score.

    A metric of truth counts only if all the remaining candidates have it. A caller that chooses repeatedly gives the
    number of its `comparisons` so far, which share the significance level.
    """
    remaining = list(range(len(candidates)))
    objection = None
    for metric, tolerance in [(primary, _TOLERATED_SCORE_LOSS), (UNSUPPORTED, 0), (FAITHFULNESS, 0), (primary, 0)]:
        if all(metric in candidates[index] for index in remaining):
            remaining = _not_clearly_worse(
                {index: candidates[index][metric] for index in remaining}, tolerance, comparisons
            )
        if objection is None and remaining[0] != 0:
            objection = _OBJECTIONS.get(metric, f"is clearly worse in {label(metric)}")
    return Choice(remaining[0], objection)


def contenders(candidates: Sequence[Candidate], primary: str) -> list[int]:
    """The indices of the candidates that pass the first step of `choose`. Only they are worth a judge's time."""
    scores = {index: candidate[primary] for index, candidate in enumerate(candidates)}
    return _not_clearly_worse(scores, _TOLERATED_SCORE_LOSS)


def _not_clearly_worse(statistics: Mapping[int, Statistics], tolerance: float, comparisons: int = 1) -> list[int]:
    """The keys of all but those that are significantly worse than the best, by over `tolerance` of its score."""
    best = max(statistics.values(), key=lambda one: one.metric.direction * one.score)
    # Any of the others could have come out best by chance, so they share the level (Bonferroni).
    level = _SIGNIFICANCE_LEVEL / max(comparisons, len(statistics) - 1)

    def is_clearly_worse(other: Statistics) -> bool:
        common_rows = best.measured & other.measured
        if other is best or common_rows.sum() < FEWEST_ROWS:
            return False
        test = paired_test(best[common_rows], other[common_rows])
        return test.p_value <= level and test.gain > tolerance * abs(test.ours)

    return [index for index, one in statistics.items() if not is_clearly_worse(one)]


def to_stored(candidate: Candidate, primary: str) -> StoredCandidate:
    """The statistics that `choose` reads, in the form for storing."""
    names = (primary, UNSUPPORTED, FAITHFULNESS)
    return {name: candidate[name].rows.tolist() for name in names if name in candidate}


def from_stored(stored: StoredCandidate) -> Candidate:
    """The candidate that `to_stored` was given."""
    return {name: Statistics(metric_for(name), np.array(rows), signature="") for name, rows in stored.items()}
