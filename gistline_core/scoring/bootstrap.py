"""Intervals and paired tests, by resampling rows."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np
from pydantic import BaseModel

from gistline_core.scoring.metrics import figure
from gistline_core.scoring.metrics.metric import Floats, Statistics

RESAMPLES = 2000
_NORMAL = NormalDist()


class Score(BaseModel):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float
    signature: str

    @property
    def interval(self) -> str:
        """Rows that all score alike, such as a single one, show nothing of the spread."""
        return "" if math.isclose(self.low, self.high) else f"{figure(self.low)}–{figure(self.high)}"


class Scores(BaseModel):
    """One system's scores on some rows: a whole test set, a slice of one, or a file of outputs."""

    rows: int
    scores: dict[str, Score]

    @property
    def values(self) -> dict[str, float]:
        """Each metric's value, without its interval."""
        return {name: score.value for name, score in self.scores.items()}


class PairedTest(BaseModel):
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


def estimate(measured: Mapping[str, Statistics], seed: int = 0) -> dict[str, Score]:
    whole = {name: one for name, one in measured.items() if one.measured.all()}
    resampled = dict(zip(whole, _resampled(list(whole.values()), seed) if whole else [], strict=True))
    scores = {}
    for name, one in measured.items():
        if name not in whole:
            (resampled[name],) = _resampled([one[one.measured] if one.measured.any() else one], seed)
        low, high = np.percentile(resampled[name], [2.5, 97.5])
        signature = f"{one.signature}|bs:{RESAMPLES}|seed:{seed}"
        scores[name] = Score(value=one.score, low=low, high=high, signature=signature)
    return scores


def paired_test(ours: Statistics, theirs: Statistics, min_gain: float = 0.0, seed: int = 0) -> PairedTest:
    """A one-sided paired bootstrap: could our gain be `min_gain` or less?"""
    gains = ours.metric.direction * np.subtract(*_resampled([ours, theirs], seed))
    low, high = np.percentile(gains, [2.5, 97.5])
    share = (np.count_nonzero(gains <= min_gain + 1e-9) + 1) / (RESAMPLES + 1)
    gain, error = ours.metric.direction * (ours.score - theirs.score), float(gains.std())
    return PairedTest(
        metric=ours.metric.name,
        rows=len(ours.rows),
        ours=ours.score,
        theirs=theirs.score,
        gain=gain,
        low=low,
        high=high,
        standard_error=error,
        p_value=_p_value(float(share), gain - min_gain, error, len(ours.rows)),
    )


def _p_value(share: float, margin: float, error: float, rows: int) -> float:
    """The plain bootstrap is too sure of itself on few or skewed rows, so Student's t has the last word."""
    from scipy.special import stdtr

    if rows < 2 or share >= 1:
        return 1.0
    # Beyond its last resample the bootstrap says nothing, so there only the standard error speaks.
    by_share = -_NORMAL.inv_cdf(share) if share > 1.5 / RESAMPLES else math.inf
    distance = min(by_share, margin / error if error else math.inf)
    return float(stdtr(rows - 1, -distance * math.sqrt((rows - 1) / rows)))


def _resampled(measured: Sequence[Statistics], seed: int) -> list[Floats]:
    """Each one's score on the same draws, which is what pairs them."""
    joined = np.hstack([one.rows for one in measured])
    rows, generator = len(joined), np.random.default_rng(seed)
    at_once = max(1, 200_000 // rows)
    sums = []
    for done in range(0, RESAMPLES, at_once):
        count = min(at_once, RESAMPLES - done)
        draws = generator.integers(rows, size=(count, rows)) + rows * np.arange(count)[:, None]
        times_drawn = np.bincount(draws.ravel(), minlength=count * rows).reshape(count, rows)
        sums.append(times_drawn.astype(float) @ joined)
    apart = np.hsplit(np.vstack(sums), np.cumsum([one.rows.shape[1] for one in measured[:-1]], dtype=int))
    return [one.metric.aggregate(own) for one, own in zip(measured, apart, strict=True)]
