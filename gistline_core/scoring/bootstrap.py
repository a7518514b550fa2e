"""Intervals and paired tests, by resampling rows."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np
from pydantic import BaseModel

from gistline_core.scoring.statistics import Floats, Measured, direction, from_sums, overall

RESAMPLES = 2000
_NORMAL = NormalDist()


class Score(BaseModel):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float
    signature: str


class Comparison(BaseModel):
    """Two systems on the same rows. A positive gain is better, also where lower scores are."""

    metric: str
    rows: int
    ours: float
    theirs: float
    gain: float
    low: float
    high: float
    standard_error: float
    p_value: float

    def rows_needed(self, level: float, min_gain: float) -> int:
        """About how many rows would show a gain of this size, four times in five."""
        spread = (_NORMAL.inv_cdf(1 - level) + _NORMAL.inv_cdf(0.8)) * self.standard_error
        needed = max(self.rows + 1, math.ceil(self.rows * (spread / (self.gain - min_gain)) ** 2))
        unit: int = 10 ** max(0, len(str(needed)) - 2)
        return math.ceil(needed / unit) * unit


def estimate(measured: Mapping[str, Measured], seed: int = 0) -> dict[str, Score]:
    scores = {}
    resampled = _resampled_sums([one.rows for one in measured.values()], seed)
    for (metric, one), sums in zip(measured.items(), resampled, strict=True):
        low, high = np.percentile(from_sums(metric, sums), [2.5, 97.5])
        signature = f"{one.signature}|bs:{RESAMPLES}|seed:{seed}"
        scores[metric] = Score(value=overall(metric, one.rows), low=low, high=high, signature=signature)
    return scores


def compare(metric: str, ours: Floats, theirs: Floats, min_gain: float = 0.0, seed: int = 0) -> Comparison:
    """A one-sided paired bootstrap: could our gain be `min_gain` or less?"""
    our_sums, their_sums = _resampled_sums([ours, theirs], seed)
    gains = direction(metric) * (from_sums(metric, our_sums) - from_sums(metric, their_sums))
    low, high = np.percentile(gains, [2.5, 97.5])
    share = (np.count_nonzero(gains <= min_gain + 1e-9) + 1) / (RESAMPLES + 1)
    our_score, their_score = overall(metric, ours), overall(metric, theirs)
    gain, error = direction(metric) * (our_score - their_score), float(gains.std())
    return Comparison(
        metric=metric,
        rows=len(ours),
        ours=our_score,
        theirs=their_score,
        gain=gain,
        low=low,
        high=high,
        standard_error=error,
        p_value=_p_value(float(share), gain - min_gain, error, len(ours)),
    )


def _p_value(share: float, margin: float, error: float, rows: int) -> float:
    """The plain bootstrap is too sure of itself on few or skewed rows, so Student's t has the last word."""
    from scipy.special import stdtr

    if rows < 2 or share >= 1:
        return 1.0
    distance = min(-_NORMAL.inv_cdf(share), margin / error if error else math.inf)
    return float(stdtr(rows - 1, -distance * math.sqrt((rows - 1) / rows)))


def _resampled_sums(tables: Sequence[Floats], seed: int) -> list[Floats]:
    """Every table is summed over the same draws, which is what pairs them."""
    joined = np.hstack(tables)
    rows, generator = len(joined), np.random.default_rng(seed)
    at_once = max(1, 200_000 // rows)
    sums = []
    for done in range(0, RESAMPLES, at_once):
        count = min(at_once, RESAMPLES - done)
        draws = generator.integers(rows, size=(count, rows)) + rows * np.arange(count)[:, None]
        times_drawn = np.bincount(draws.ravel(), minlength=count * rows).reshape(count, rows)
        sums.append(times_drawn.astype(float) @ joined)
    return np.hsplit(np.vstack(sums), np.cumsum([table.shape[1] for table in tables[:-1]], dtype=int))
