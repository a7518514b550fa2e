"""The share of texts that a model answers against the share of those answers that is wrong, for each threshold."""

import math
from typing import NamedTuple

from gistline_core.report.digest import Digest
from gistline_core.report.overview import FEWEST_LABELS
from gistline_core.report.status import Status
from gistline_core.scoring.calibration import Point, curve

_FEWEST_ANSWERED = 5  # the share wrong of fewer answers jumps too much to be read
_MOST_POINTS = 200


class Tradeoff(NamedTuple):
    """The report's chart of answered against wrong, with the words around it."""

    points: list[Point]
    """Empty where there is nothing fair to draw. `basis` then says why."""
    basis: str
    """Whose labels the curve rests on, and which confidence ranks the answers."""
    wrong: str = ""
    """What the answers on the vertical axis are called."""
    reading: str = ""
    threshold: float | None = None
    guarded: Point | None = None
    """What the guard lets through. None without a guard, or if it lets nothing through."""

    @property
    def percentages(self) -> list[tuple[float, float]]:
        """For each point, the percentage answered and the percentage of those that is wrong."""
        return [(100 * point.share_answered, 100 * point.share_wrong) for point in self.points]


def tradeoff_of(digest: Digest, status: Status) -> Tradeoff | None:
    """The curve by people's labels if there are enough, or else by the judge's doubts. None if neither has any."""
    guard = digest.guard
    if guard and guard.judge:
        confidence = f"The confidence is the guard's, with the judge {guard.judge_name}."
    else:
        confidence = "The confidence is the model's own, with no judge, as in a guard with score.judge=off."

    needs_people = f"With people's labels for {FEWEST_LABELS} summaries, the curve rests on those."
    if len(status.labelled) >= FEWEST_LABELS:
        rated, wrong = status.labelled, "wrong"
        basis = f"The curve rests on people's labels of {len(rated):,} summaries. {confidence}"
    elif digest.doubts is None:
        circular = "The judge that scored these summaries also rated or chose them, so its doubts would prove nothing."
        return Tradeoff([], f"There is no curve yet. {circular} {needs_people}")
    elif len(digest.doubts) >= FEWEST_LABELS:
        rated, wrong = digest.doubts, "doubted by the judge"
        basis = (
            f"The curve rests on the judge's doubts about {len(rated):,} summaries, and not on people's labels. "
            f"The judge misses errors, and both it and the confidence react to unsupported numbers and names, "
            f"which flatters the curve. {confidence} {needs_people}"
        )
    else:
        return None

    points = curve(rated)
    guarded = next((point for point in reversed(points) if guard and point.threshold >= guard.threshold), None)
    reading = f"If it answers every text, {points[-1].share_wrong:.0%} of the answers are {wrong}."
    if guard and guarded:
        reading += f" At the guard's threshold of {guard.threshold:g} {_effect(guarded, wrong)}"
    elif guard:
        reading += f" At the guard's threshold of {guard.threshold:g} it answers none of these."
    elif (half := next(point for point in points if point.share_answered >= 0.5)) != points[-1]:
        reading += f" At a confidence of {half.threshold:g} or more {_effect(half, wrong)}"

    stride = math.ceil(len(points) / _MOST_POINTS)
    drawn = [point for point in points[::-stride] if point.answered >= _FEWEST_ANSWERED or point == guarded]
    if guarded and guarded not in drawn:
        drawn.append(guarded)
    return Tradeoff(sorted(drawn, reverse=True), basis, wrong, reading, guard.threshold if guard else None, guarded)


def _effect(point: Point, wrong: str) -> str:
    """The clause on what a threshold does."""
    return f"it answers {point.share_answered:.0%}, and {point.share_wrong:.0%} of those are {wrong}."
