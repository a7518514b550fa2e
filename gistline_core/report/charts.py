"""The geometry of the report's charts. The template draws them as inline SVG, which needs no script.

Positions are percentages of a chart's size, so that it can narrow to a phone while its labels keep their size.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

_STEPS_PER_AXIS = 5  # roughly, since steps are rounded


@dataclass(frozen=True)
class Axis:
    """A linear scale from values to positions. The first tick lies at `start`, and the last at `end`."""

    ticks: list[float]
    start: float
    end: float

    def __call__(self, value: float) -> float:
        """The position of a value."""
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


def axis(values: Iterable[float], start: float, end: float, smallest_step: float = 0.0) -> Axis:
    """An axis between two positions that covers the values, with round ticks at least `smallest_step` apart."""
    values = list(values)
    low, high = min(values), max(values)
    # Values that are all equal have no range, so their size sets the step, or else 1 does.
    rough_step = (high - low) / _STEPS_PER_AXIS or abs(high) / _STEPS_PER_AXIS or 1
    rough_step = max(rough_step, smallest_step)
    power = 10.0 ** math.floor(math.log10(rough_step))
    step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough_step)

    first = math.floor(low / step)
    last = max(math.ceil(high / step), first + 1)
    return Axis([round(tick * step, 10) for tick in range(first, last + 1)], start, end)


def thinned(points: Sequence[tuple[int, float]], most: int = 200) -> list[tuple[int, float]]:
    """A curve reduced to at most `most` points, each the last step and the mean value of a run of neighbours.

    This keeps the page of a long training small, and its curve legible.
    """
    size = max(1, math.ceil(len(points) / most))
    groups = (points[start : start + size] for start in range(0, len(points), size))
    return [(group[-1][0], fmean(value for _, value in group)) for group in groups]
