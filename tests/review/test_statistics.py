"""The intervals, the sign test, and the rule for stopping."""

import functools

import numpy as np
import pytest
from scipy.stats import binomtest

from gistline_core.scoring.votes import Preference, Share, votes_to_settle


@pytest.mark.parametrize(("count", "total"), [(0, 1), (0, 30), (6, 30), (15, 30), (30, 30), (480, 1000)])
def test_the_interval_and_the_sign_test_are_the_exact_ones(count, total):
    exact = binomtest(count, total)
    share = Share.of(count, total)
    assert (share.low, share.high) == pytest.approx(exact.proportion_ci())
    assert Preference(rival="it", better=count, worse=total - count, ties=7).p_value == pytest.approx(exact.pvalue)


def test_ties_alone_decide_nothing():
    ties = Preference(rival="b", better=0, worse=0, ties=3)
    assert ties.p_value == 1
    assert ties.sentences("a") == "People found no difference between a and b, in 3 votes."


def test_the_forecast_is_the_first_number_at_which_the_interval_is_narrow_enough():
    total = votes_to_settle(0, 0)
    assert Share.of(total // 2, total).high <= 0.6 < Share.of(total // 2 - 1, total - 2).high
    assert votes_to_settle(total // 2, total) == total
    assert 20 < votes_to_settle(1, 20) < total


def test_a_rate_far_from_the_limit_is_settled_early():
    assert votes_to_settle(12, 20, limit=0.1) == 20
    assert votes_to_settle(3, 20, limit=0.1) > 20


def test_looking_every_ten_votes_seldom_finds_a_winner_among_equals():
    is_settled = functools.cache(lambda wins, total: votes_to_settle(wins, total, limit=0.5) == total)
    looks = np.arange(10, 201, 10)
    mistakes = 0
    for wins in np.random.default_rng(0).binomial(10, 0.5, (4000, len(looks))).cumsum(axis=1):
        share = Share.of(*next(look for look in zip(wins, looks, strict=True) if is_settled(*look)))
        mistakes += not share.low <= 0.5 <= share.high
    assert 0.01 < mistakes / 4000 < 0.055
