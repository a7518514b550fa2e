"""Chooses the guard's threshold from labelled answers, with a guarantee on the share of answers that are wrong.

The method is Learn then Test (Angelopoulos, Bates, Candès, Jordan and Lei, 2021, arXiv:2110.01052), with exact binomial
tests in a fixed sequence that has two starts. Each threshold is a hypothesis: that the answers which reach it are wrong
too often. A sequence goes down from its start, and ends at the first hypothesis that it cannot reject. The levels of
the starts add up to the calibration's, which therefore bounds the chance that any bad threshold is accepted.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, takewhile
from typing import NamedTuple

from gistline_core.errors import InputError

CERTAINTY = 0.9
"""The chance, over the draw of the labelled rows, that no threshold is chosen which breaks the promise."""
LEVEL = 1 - CERTAINTY
"""The significance level of a calibration that is made once. Several tries must share it."""

# The first start is at the most confident fifth, since a higher threshold has too few labels to pass a test. The second
# is at the lowest threshold, for a model that is good enough throughout. They were chosen by simulation.
_FIRST_START_SHARE = 0.2
_FIRST_START_WEIGHT = 0.9  # its part of the level
_TAIL = 0.025  # of a 95% interval
_MOST_LABELS = 1_000_000


class TooFewLabels(InputError):
    """The labels cannot support the promise. Only further labels could change that."""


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


def calibrate(labelled: Iterable[tuple[float, bool]], max_error: float, level: float = LEVEL) -> Point:
    """The lowest threshold at which, but for a chance of `level`, at most `max_error` of the answers given are wrong.

    The pairs are as for `curve`, and must be a random sample of the answers. If there is no such threshold,
    `TooFewLabels` says how many labels it would take.
    """
    points = curve(labelled)
    require_labels(points[-1].labels if points else 0, max_error, level)
    if chosen := _lowest_accepted(points, max_error, level):
        return chosen

    start = _first_sequence(points, max_error, level)[0]
    raise TooFewLabels(
        f"{start.labels:,} labels cannot promise at most {percent(max_error)} wrong: of the {start.answered:,} most "
        f"confident answers, {start.wrong:,} {'is' if start.wrong == 1 else 'are'} wrong.\n"
        + _outlook(points, start, max_error, level)
    )


def fewest_labels(max_error: float, level: float = LEVEL) -> int:
    """The number of labels below which no threshold can be promised, even if all of them say "right"."""
    return math.ceil(math.log(_FIRST_START_WEIGHT * level) / math.log1p(-max_error))


def require_labels(labels: int, max_error: float, level: float = LEVEL) -> None:
    """Raises `TooFewLabels` if that many labels are too few, whatever they say."""
    if labels < (fewest := fewest_labels(max_error, level)):
        raise TooFewLabels(
            f"A promise of at most {percent(max_error)} wrong needs at least {fewest:,} labels, and more if some of "
            f"the summaries are wrong. The model has {labels:,} so far."
        )


def percent(share: float) -> str:
    """A share as a percentage, with as many decimals as it has."""
    return f"{100 * share:g}%"


def _lowest_accepted(points: Sequence[Point], max_error: float, level: float) -> Point | None:
    """The lowest threshold that either sequence accepts, or None."""

    def p_value(point: Point) -> float:
        return _chance_of_so_few(point.wrong, point.answered, max_error)

    if p_value(points[-1]) <= (1 - _FIRST_START_WEIGHT) * level:
        return points[-1]
    sequence = _first_sequence(points, max_error, level)
    accepted = list(takewhile(lambda point: p_value(point) <= _FIRST_START_WEIGHT * level, sequence))
    return accepted[-1] if accepted else None


def _first_sequence(points: Sequence[Point], max_error: float, level: float) -> Sequence[Point]:
    """The thresholds from the first start on. That start depends on the numbers of answers, and never on their labels.

    From a fifth of the answers it is moved on to where a test can first bear one more wrong answer.
    """

    def passes(wrong: int, answered: int) -> bool:
        return _chance_of_so_few(wrong, answered, max_error) <= _FIRST_START_WEIGHT * level

    labels = points[-1].labels
    before = math.ceil(_FIRST_START_SHARE * labels) - 1
    one_more = bisect_left(range(before), True, key=lambda wrong: not passes(wrong, before))
    start = bisect_left(range(labels), True, lo=before, key=lambda answered: passes(one_more, answered))
    return [point for point in points if point.answered >= start]


def _chance_of_so_few(wrong: int, answered: int, error_rate: float) -> float:
    """The chance of at most this many wrong answers at that error rate: the p-value of an exact binomial test."""
    from scipy.special import bdtr

    return float(bdtr(wrong, answered, error_rate))


def _outlook(points: Sequence[Point], start: Point, max_error: float, level: float) -> str:
    """What further labels could do, in words, for labels that were refused at this start of the first sequence."""
    is_clearly_too_wrong = _chance_of_so_few(start.answered - start.wrong, start.answered, 1 - max_error) <= _TAIL
    best = min((point for point in points if point.answered >= start.answered), key=lambda point: point.share_wrong)

    def at_the_same_rates(point: Point, growth: float) -> float:
        # One unlucky error among the few most confident answers must not be multiplied into a certainty.
        is_pooled = point.answered < best.answered and not is_clearly_too_wrong
        return growth * point.answered * (best if is_pooled else point).share_wrong

    labels = start.labels
    if best.share_wrong < max_error and (needed := _labels_needed(points, max_error, level, at_the_same_rates)):
        return f"At the rates seen so far it takes about {needed:,} labels, which is {needed - labels:,} more."

    needed = _labels_needed(points, max_error, level, lambda point, _: point.wrong)
    number = f"about {needed:,}" if needed else f"over {_MOST_LABELS:,}"
    at_best = f"Even if no further summary were wrong, it would take {number} labels."
    if is_clearly_too_wrong:
        return f"Those answers are clearly wrong too often, so at these rates no number of labels would do. {at_best}"
    return f"That may be bad luck. {at_best}"


def _labels_needed(
    points: Sequence[Point], max_error: float, level: float, wrong: Callable[[Point, float], float]
) -> int | None:
    """About how many labels would give a threshold. None if it is more than `_MOST_LABELS`.

    `wrong` gives a point's number of wrong answers once the labels have grown by some factor.
    """
    labels = total = points[-1].labels
    while total < _MOST_LABELS:
        total = math.ceil(1.05 * total)
        growth = total / labels
        grown = [
            Point(point.threshold, round(point.answered * growth), round(wrong(point, growth)), total)
            for point in points
        ]
        if _lowest_accepted(grown, max_error, level):
            return total
    return None
