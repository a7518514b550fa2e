"""The threshold that is chosen from labels keeps its promise."""

import re

import numpy as np
import pytest

from gistline_core.errors import InputError
from gistline_core.scoring.calibration import CERTAINTY, Point, calibrate, curve, fewest_labels

DRAWS = 1000
CONFIDENCES = np.arange(101)  # Whole numbers, so that there are ties.
CHANCE_OF_WRONG = {
    "informative": 0.8 * (1 - CONFIDENCES / 100) ** 1.5,
    "just too wrong throughout": np.full(101, 0.205),
    "confidently wrong": np.where(CONFIDENCES > 92, 0.6, 0.5 * (1 - CONFIDENCES / 100)),
}


def threshold_of(labelled, max_error):
    try:
        return calibrate(labelled, max_error).threshold
    except InputError:
        return None


def naive_threshold(labelled, max_error):
    """The lowest threshold at which the labels themselves are right often enough."""
    return min((point.threshold for point in curve(labelled) if point.share_wrong <= max_error), default=None)


@pytest.mark.parametrize("kind", CHANCE_OF_WRONG)
def test_the_promise_holds_where_a_naive_choice_breaks_it(kind, monkeypatch):
    monkeypatch.setattr("gistline_core.scoring.calibration._MOST_LABELS", 0)  # Refusals need no estimate here.
    chance, random = CHANCE_OF_WRONG[kind], np.random.default_rng(0)
    broken, answered = {threshold_of: 0, naive_threshold: 0}, 0
    for _ in range(DRAWS):
        confidences = random.choice(CONFIDENCES, 120)
        labelled = list(zip(confidences.tolist(), (random.random(120) < chance[confidences]).tolist(), strict=True))
        for choose in broken:
            if (threshold := choose(labelled, 0.2)) is not None:
                broken[choose] += chance[threshold:].mean() > 0.2
                answered += (choose is threshold_of) * len(chance[threshold:]) / len(chance)

    assert broken[threshold_of] / DRAWS <= 1 - CERTAINTY
    assert broken[naive_threshold] / DRAWS > 0.3
    if kind == "informative":
        assert answered / DRAWS > 0.4


def test_the_curve_lets_ties_through_together():
    points = curve([(50, True), (90, False), (50, False), (10, True)])
    assert points == [Point(90, 1, 0, 4), Point(50, 3, 1, 4), Point(10, 4, 2, 4)]
    assert points[1].share_answered == 0.75
    assert points[2].share_wrong == 0.5


def test_no_threshold_parts_the_right_from_the_wrong_among_ties():
    assert threshold_of([(80, False)] * 50 + [(80, True)] * 50, 0.2) is None
    assert threshold_of([(80, False)] * 50 + [(79, True)] * 50, 0.2) == 80


@pytest.mark.parametrize("max_error", [0.01, 0.05, 0.1, 0.2, 0.5, 0.95])
def test_the_fewest_labels_are_just_enough_if_all_are_right(max_error):
    right = [(number / 10, False) for number in range(fewest_labels(max_error))]
    assert calibrate(right, max_error).answered == len(right)
    with pytest.raises(InputError, match=f"at least {len(right)} labels"):
        calibrate(right[1:], max_error)


def test_a_refusal_estimates_the_labels_that_would_do():
    def labelled(count):
        return [(100 - 100 * number / count, number % 15 == 7) for number in range(count)]

    with pytest.raises(InputError, match="takes about") as refusal:
        calibrate(labelled(60), 0.1)
    needed = int(re.search(r"about (\d+) labels", str(refusal.value))[1])
    assert threshold_of(labelled(needed // 2), 0.1) is None
    assert threshold_of(labelled(needed * 2), 0.1) is not None


@pytest.mark.parametrize(
    ("wrong", "message"), [({3, 25, 27, 30}, "1 is wrong.*\n.*takes about"), ({3, 9, 15, 24}, "bad luck")]
)
def test_a_few_errors_are_no_reason_to_give_up(wrong, message):
    with pytest.raises(InputError, match=message) as refusal:
        calibrate([(100 - rank, rank in wrong) for rank in range(1, 31)], 0.1)
    assert re.search(r"about \d+ labels", str(refusal.value))


def test_a_refusal_says_when_more_labels_would_not_help():
    with pytest.raises(InputError, match="no number of labels"):
        calibrate([(number, number % 2 == 0) for number in range(100)], 0.1)


def test_a_model_that_is_good_throughout_is_not_refused_for_a_few_confident_errors():
    assert calibrate([(number / 2, number >= 196) for number in range(200)], 0.1).answered == 200
