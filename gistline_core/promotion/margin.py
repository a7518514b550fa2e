"""Paired tests of non-inferiority, which show that a system loses less than a margin against another."""

import math
from statistics import NormalDist

import numpy as np

from gistline_core.promotion.verdict import NoWorse
from gistline_core.scoring.bootstrap import PairedTest, paired_test
from gistline_core.scoring.metrics.metric import Floats, Statistics


def is_no_worse(ours: Statistics, theirs: Statistics, margin: float, level: float, seed: int = 0) -> NoWorse:
    """The `NoWorse` check: a one-sided test whose null hypothesis is that we lose `margin` points or more."""
    test = margin_test(ours, theirs, -margin, seed)

    # Resampling cannot see a loss that no row shows. The whole margin could lie in a few rows that lose everything,
    # so there must be enough rows to have met one of those (the rule of three). A clear gain needs no such care.
    min_rows = 0
    if not (_row_gains(ours, theirs) < 0).any() and test.low <= 0 < margin < abs(theirs.score):
        min_rows = math.ceil(math.log(level) / math.log(1 - margin / abs(theirs.score)))

    passed = test.gain > -margin and test.p_value <= level and test.rows >= min_rows
    return NoWorse(passed=passed, comparison=test, margin=margin, level=level, min_rows=min_rows)


def margin_test(ours: Statistics, theirs: Statistics, min_gain: float, seed: int = 0) -> PairedTest:
    """A one-sided paired test whose null hypothesis is that our gain is `min_gain` or less, which may be a loss.

    It is the bootstrap, unless each row scores all or nothing. The few rows in which two such systems differ make the
    bootstrap far too sure, so then the p-value and the standard error are those of the score test.
    """
    test = paired_test(ours, theirs, min_gain, seed)
    scores = np.concatenate([system.metric.aggregate(system.rows) for system in (ours, theirs)])
    full_score = next((top for top in (100, 1) if np.isin(scores, (0, top)).all()), None)
    if full_score is None or abs(min_gain) >= full_score:
        return test

    gains = _row_gains(ours, theirs)
    p_value, error = _score_test(int((gains > 0).sum()), int((gains < 0).sum()), test.rows, min_gain / full_score)
    return test.model_copy(update={"p_value": p_value, "standard_error": full_score * error})


def _score_test(wins: int, losses: int, rows: int, null_gain: float) -> tuple[float, float]:
    """The p-value and the standard error of the score test for paired proportions, with a continuity correction.

    This is Tango's test (Statistics in Medicine, 1998), whose variance is that under the null hypothesis. `null_gain`
    is a share of the rows.
    """
    linear = (2 * rows - wins + losses) * null_gain - wins - losses
    constant = -losses * null_gain * (1 - null_gain)
    loss_rate = (math.sqrt(max(linear**2 - 8 * rows * constant, 0)) - linear) / (4 * rows)  # the likeliest, if null
    error = math.sqrt(max(2 * loss_rate + null_gain * (1 - null_gain), 0) / rows)

    if not (wins or losses):  # the exact chance that no row differs
        return (1 + min(null_gain, 0)) ** rows, error
    return NormalDist().cdf((null_gain - (wins - losses - 0.5) / rows) / error), error


def _row_gains(ours: Statistics, theirs: Statistics) -> Floats:
    """How much better we score in each row."""
    return ours.metric.direction * (ours.metric.aggregate(ours.rows) - theirs.metric.aggregate(theirs.rows))
