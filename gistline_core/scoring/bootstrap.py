"""Intervals and paired tests, by resampling rows."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np
from pydantic import BaseModel

from gistline_core.scoring.metrics import figure
from gistline_core.scoring.metrics.metric import Floats, Statistics

RESAMPLES = 2000
INTERVAL_PERCENTILES = (2.5, 97.5)
_POWER = 0.8  # the chance that the rows of `rows_needed` show the gain
_ROUNDING_ERROR = 1e-9
_DRAWS_PER_BATCH = 200_000  # bounds the memory that resampling takes
_NORMAL = NormalDist()


class Score(BaseModel):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float
    signature: str

    @property
    def interval(self) -> str:
        """The interval as text, such as `41.2–44.0`. Empty if it has no width.

        Rows that all score alike, such as a single one, show nothing of the spread.
        """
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
    """The result of a paired bootstrap test of two systems on the same rows.

    A positive gain means that ours is better, also in a metric where lower is better. `low` and `high` are the gain's
    95% interval.
    """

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
        """About how many rows would show, with 80% power at this level, that the observed gain exceeds `min_gain`.

        The number is more than the present rows, and is rounded up to two significant digits.
        """
        detectable_margin = (_NORMAL.inv_cdf(1 - level) + _NORMAL.inv_cdf(_POWER)) * self.standard_error
        needed = max(self.rows + 1, math.ceil(self.rows * (detectable_margin / (self.gain - min_gain)) ** 2))
        unit: int = 10 ** max(0, len(str(needed)) - 2)
        return math.ceil(needed / unit) * unit


def estimate(measured: Mapping[str, Statistics], seed: int = 0) -> dict[str, Score]:
    """Each metric's score with its 95% bootstrap interval, by name."""
    # Metrics that cover every row are resampled together. Each other one is resampled on the rows that it covers.
    complete = {name: statistics for name, statistics in measured.items() if statistics.measured.all()}
    resampled: dict[str, Floats] = {}
    if complete:
        resampled = dict(zip(complete, _resampled_scores(list(complete.values()), seed), strict=True))

    scores = {}
    for name, statistics in measured.items():
        if name not in complete:
            covered = statistics[statistics.measured] if statistics.measured.any() else statistics
            (resampled[name],) = _resampled_scores([covered], seed)
        low, high = np.percentile(resampled[name], INTERVAL_PERCENTILES)
        signature = f"{statistics.signature}|bs:{RESAMPLES}|seed:{seed}"
        scores[name] = Score(value=statistics.score, low=low, high=high, signature=signature)
    return scores


def paired_test(ours: Statistics, theirs: Statistics, min_gain: float = 0.0, seed: int = 0) -> PairedTest:
    """A one-sided paired bootstrap test, whose null hypothesis is that our gain is `min_gain` or less."""
    our_scores, their_scores = _resampled_scores([ours, theirs], seed)
    gains = ours.metric.direction * (our_scores - their_scores)
    low, high = np.percentile(gains, INTERVAL_PERCENTILES)
    bootstrap_p = (np.count_nonzero(gains <= min_gain + _ROUNDING_ERROR) + 1) / (RESAMPLES + 1)
    gain = ours.metric.direction * (ours.score - theirs.score)
    standard_error = float(gains.std())
    return PairedTest(
        metric=ours.metric.name,
        rows=len(ours.rows),
        ours=ours.score,
        theirs=theirs.score,
        gain=gain,
        low=low,
        high=high,
        standard_error=standard_error,
        p_value=_corrected_p_value(float(bootstrap_p), gain - min_gain, standard_error, len(ours.rows)),
    )


def _corrected_p_value(bootstrap_p: float, margin: float, standard_error: float, rows: int) -> float:
    """The bootstrap's p-value, made more cautious with Student's t. `margin` is the gain beyond the required one.

    The plain bootstrap is overconfident on few or skewed rows. So this takes the smaller of two z-scores, that of the
    bootstrap's p-value and that of the standard error, and looks it up in the t distribution.
    """
    from scipy.special import stdtr

    if rows < 2 or bootstrap_p >= 1:
        return 1.0
    # Beyond its most extreme resample the bootstrap cannot measure a distance, so only the standard error counts there.
    is_within_resamples = bootstrap_p > 1.5 / RESAMPLES
    z_by_bootstrap = -_NORMAL.inv_cdf(bootstrap_p) if is_within_resamples else math.inf
    z_by_error = margin / standard_error if standard_error else math.inf
    z_score = min(z_by_bootstrap, z_by_error)
    return float(stdtr(rows - 1, -z_score * math.sqrt((rows - 1) / rows)))


def _resampled_scores(measured: Sequence[Statistics], seed: int) -> list[Floats]:
    """For each of the statistics, an array of its score in every bootstrap resample.

    All the statistics are resampled with the same draws, which is what pairs them.
    """
    joined = np.hstack([statistics.rows for statistics in measured])
    rows = len(joined)
    generator = np.random.default_rng(seed)
    batch_size = max(1, _DRAWS_PER_BATCH // rows)

    batch_sums = []
    for done in range(0, RESAMPLES, batch_size):
        count = min(batch_size, RESAMPLES - done)
        # Each resample's draws are shifted into a range of their own, so that one `bincount` counts the whole batch.
        draws = generator.integers(rows, size=(count, rows)) + rows * np.arange(count)[:, None]
        times_drawn = np.bincount(draws.ravel(), minlength=count * rows).reshape(count, rows)
        batch_sums.append(times_drawn.astype(float) @ joined)

    boundaries = np.cumsum([statistics.rows.shape[1] for statistics in measured[:-1]], dtype=int)
    separate_sums = np.hsplit(np.vstack(batch_sums), boundaries)
    return [statistics.metric.aggregate(sums) for statistics, sums in zip(measured, separate_sums, strict=True)]
