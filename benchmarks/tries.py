"""Twenty equally good candidates against one champion on the same rows, and what counting their tries costs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.gate import (
    DETECTABLE_GAIN,
    SHARED_VARIANCE,
    SYSTEMS,
    by_share,
    judge_scores,
    promoted_by_share,
    rouge_test,
    system_scores,
    two_models_scores,
)
from benchmarks.harness import report
from gistline_core.config import GateSettings
from gistline_core.promotion.gate import is_better
from gistline_core.scoring.bootstrap import PairedTest

ROWS, TRIES, TRIALS = 200, 20, 2000


def measure() -> Iterator[dict[str, Any]]:
    """One table row: how often an equal candidate is promoted by luck, and how often a real gain is found."""
    scores = system_scores()
    rng = np.random.default_rng(0)
    gain = round(DETECTABLE_GAIN * float(np.sqrt(2 * scores.var(axis=0).mean())) / ROWS**0.5, 1)

    lucky_uncounted = lucky_counted = 0
    found = np.zeros(TRIES)
    for _ in range(TRIALS):
        # Each model answers each row as one of the four systems did, so all are exactly as good.
        systems = rng.integers(SYSTEMS, size=(TRIES + 1, ROWS))
        rows = rng.integers(scores.shape[1], size=ROWS)
        champion, *candidates = scores[systems, rows]

        tests = [rouge_test(candidate, champion) for candidate in candidates]
        lucky_uncounted += any(promoted(test, 1) for test in tests)
        lucky_counted += any(promoted(test, tries) for tries, test in enumerate(tests, 1))
        better = rouge_test(candidates[0] + gain, champion)
        found += [promoted(better, tries) for tries in range(1, TRIES + 1)]

    yield {
        "Any promoted, uncounted": f"{lucky_uncounted / TRIALS:.1%}",
        "Counted": f"{lucky_counted / TRIALS:.1%}",
        "Gain": gain,
    } | {f"Found at try {tries}": f"{found[tries - 1] / TRIALS:.0%}" for tries in (1, 2, 5, 20)}


def measure_both_routes(trials: int = 2 * TRIALS) -> Iterator[dict[str, Any]]:
    """One table row: how often any of the equal candidates is promoted by either route, at each split of the level."""
    pairs = two_models_scores()
    rng = np.random.default_rng(0)
    lucky = []
    for _ in range(trials):
        rouge = pairs[rng.integers(len(pairs), size=ROWS), rng.integers(2, size=(TRIES + 1, ROWS))]
        of_row, of_model = rng.normal(size=ROWS), rng.normal(size=(TRIES + 1, ROWS))
        judged = judge_scores(np.sqrt(SHARED_VARIANCE) * of_row + np.sqrt(1 - SHARED_VARIANCE) * of_model)
        outcomes = [
            promoted_by_share((rouge[tries], rouge[0]), (judged[tries], judged[0]), tries)
            for tries in range(1, TRIES + 1)
        ]
        lucky.append(np.max(outcomes, axis=0))
    yield {"Trials": trials} | by_share(np.mean(lucky, axis=0))


def promoted(test: PairedTest, tries: int) -> bool:
    """Whether the default gate passes this test, as the attempt with the number `tries`."""
    return is_better(test, GateSettings(), tries).passed


if __name__ == "__main__":
    report("tries", measure())
    report("tries_both_routes", measure_both_routes())
