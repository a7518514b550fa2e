"""The geometry of the report's charts. The template draws them as inline SVG, which needs no script."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean


@dataclass(frozen=True)
class Axis:
    """Maps values to pixels, between round ticks."""

    ticks: list[float]
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


def axis(values: Iterable[float], start: float, end: float, smallest_step: float = 0.0) -> Axis:
    values = list(values)
    low, high = min(values), max(values)
    rough = max((high - low) / 5 or abs(high) / 5 or 1, smallest_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
    first = math.floor(low / step)
    last = max(math.ceil(high / step), first + 1)
    return Axis([round(tick * step, 10) for tick in range(first, last + 1)], start, end)


def thinned(points: Sequence[tuple[int, float]], most: int = 200) -> list[tuple[int, float]]:
    """Averages neighbours, so that a long training makes neither a heavy page nor a smear."""
    size = max(1, math.ceil(len(points) / most))
    groups = (points[start : start + size] for start in range(0, len(points), size))
    return [(group[-1][0], fmean(value for _, value in group)) for group in groups]
