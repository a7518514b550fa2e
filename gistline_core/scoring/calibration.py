"""Chooses the guard's threshold from labelled answers, with a guarantee on the share of answers that are wrong.

The method is Learn then Test (Angelopoulos, Bates, Candès, Jordan and Lei, 2021, arXiv:2110.01052), with exact binomial
tests in a fixed sequence that has two starts. Each threshold is a hypothesis: that the answers which reach it are wrong
too often. A sequence goes down from its start, and ends at the first hypothesis that it cannot reject. The levels of
the starts add up to 1 - `CERTAINTY`, which therefore bounds the chance that any bad threshold is accepted.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import groupby, takewhile
from typing import NamedTuple

from gistline_core.errors import InputError

CERTAINTY = 0.9
"""The chance, over the draw of the labelled rows, that no threshold is chosen which breaks the promise."""

# The first start is at the most confident fifth, since a higher threshold has too few labels to pass a test. The second
# is at the lowest threshold, for a model that is good enough throughout. They were chosen by simulation.
_FIRST_START_SHARE = 0.2
_FIRST_START_LEVEL = 0.9 * (1 - CERTAINTY)
_LAST_START_LEVEL = 0.1 * (1 - CERTAINTY)
_MOST_LABELS = 100_000


class Point(NamedTuple):
    """What one threshold does to the labelled answers."""

    threshold: float
    answered: int
    """How many have a confidence of at least the threshold."""
    wrong: int
    """How many of those are wrong."""
    labels: int

    @property
    def share_answered(self) -> float:
        """The share of all the labelled answers that the threshold lets through."""
        return self.answered / self.labels

    @property
    def share_wrong(self) -> float:
        """The share that is wrong, of the answers that the threshold lets through."""
        return self.wrong / self.answered


def curve(labelled: Iterable[tuple[float, bool]]) -> list[Point]:
    """A point for each distinct confidence, highest first, from each answer's confidence and whether it is wrong.

    Answers of equal confidence are let through together, since no threshold can part them.
    """
    pairs = sorted(labelled, reverse=True)
    points = []
    answered = wrong = 0
    for confidence, tied in groupby(pairs, key=lambda pair: pair[0]):
        flags = [is_wrong for _, is_wrong in tied]
        answered += len(flags)
        wrong += sum(flags)
        points.append(Point(confidence, answered, wrong, len(pairs)))
    return points


def calibrate(labelled: Iterable[tuple[float, bool]], max_error: float) -> Point:
    """The lowest threshold at which, with `CERTAINTY`, at most `max_error` of the answers given are wrong.

    The pairs are as for `curve`, and must be a random sample of the answers. If there is no such threshold, an
    InputError says how many labels it would take.
    """
    points = curve(labelled)
    require_labels(points[-1].labels if points else 0, max_error)
    if chosen := _lowest_accepted(points, max_error):
        return chosen

    labels = points[-1].labels
    start = _first_sequence(points, max_error)[0]
    found = (
        f"{labels:,} labels cannot promise at most {percent(max_error)} wrong: "
        f"of the {start.answered:,} most confident answers, {start.wrong:,} are wrong."
    )
    if needed := _labels_needed(points, max_error):
        raise InputError(
            f"{found}\nAt the rates seen so far it takes about {needed:,} labels, which is {needed - labels:,} more."
        )
    raise InputError(
        f"{found}\nAt these rates no number of labels would do, since even the most confident fifth is wrong too often."
    )


def fewest_labels(max_error: float) -> int:
    """The number of labels below which no threshold can be promised, even if all of them say "right"."""
    return math.ceil(math.log(_FIRST_START_LEVEL) / math.log1p(-max_error))


def require_labels(labels: int, max_error: float) -> None:
    """Raises an InputError if that many labels are too few, whatever they say."""
    if labels < (fewest := fewest_labels(max_error)):
        raise InputError(
            f"A promise of at most {percent(max_error)} wrong needs at least {fewest:,} labels, and more if some of "
            f"the summaries are wrong. It has {labels:,}."
        )


def percent(share: float) -> str:
    """A share as a percentage, with as many decimals as it has."""
    return f"{100 * share:g}%"


def _lowest_accepted(points: Sequence[Point], max_error: float) -> Point | None:
    """The lowest threshold that either sequence accepts, or None."""

    def p_value(point: Point) -> float:
        return _chance_of_so_few(point.wrong, point.answered, max_error)

    if p_value(points[-1]) <= _LAST_START_LEVEL:
        return points[-1]
    accepted = list(takewhile(lambda point: p_value(point) <= _FIRST_START_LEVEL, _first_sequence(points, max_error)))
    return accepted[-1] if accepted else None


def _first_sequence(points: Sequence[Point], max_error: float) -> Sequence[Point]:
    """The thresholds from the first start on. That start depends on the numbers of answers, and never on their labels.

    From a fifth of the answers it is moved on to where a test can first bear one more wrong answer.
    """

    def passes(wrong: int, answered: int) -> bool:
        return _chance_of_so_few(wrong, answered, max_error) <= _FIRST_START_LEVEL

    labels = points[-1].labels
    before = math.ceil(_FIRST_START_SHARE * labels) - 1
    one_more = bisect_left(range(before), True, key=lambda wrong: not passes(wrong, before))
    start = bisect_left(range(labels), True, lo=before, key=lambda answered: passes(one_more, answered))
    return [point for point in points if point.answered >= start]


def _chance_of_so_few(wrong: int, answered: int, error_rate: float) -> float:
    """The chance of at most this many wrong answers at that error rate: the p-value of an exact binomial test."""
    from scipy.special import bdtr

    return float(bdtr(wrong, answered, error_rate))


def _labels_needed(points: Sequence[Point], max_error: float) -> int | None:
    """About how many labels would give a threshold, if they fell as these did. None if no number would."""
    labels = total = points[-1].labels
    while total < _MOST_LABELS:
        total = math.ceil(1.05 * total)
        scale = total / labels
        scaled = [
            Point(threshold, round(answered * scale), round(wrong * scale), total)
            for threshold, answered, wrong, _ in points
        ]
        if _lowest_accepted(scaled, max_error):
            return total
    return None
