"""Twenty equally good candidates against one champion on the same rows, and what counting their tries costs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.gate import system_scores
from benchmarks.harness import report
from gistline_core.config import GateSettings
from gistline_core.promotion.gate import is_better
from gistline_core.scoring.bootstrap import PairedTest, paired_test
from gistline_core.scoring.metrics import METRICS_BY_NAME

ROWS, TRIES, TRIALS = 200, 20, 2000


def measure() -> Iterator[dict[str, Any]]:
    scores, chance = system_scores(), np.random.default_rng(0)
    gain = round(2.49 * float(np.sqrt(2 * scores.var(axis=0).mean())) / ROWS**0.5, 1)
    lucky, found = np.zeros(2), np.zeros(TRIES)
    for _ in range(TRIALS):
        # Each model answers each row as one of the four systems did, so all are exactly as good.
        champion, *candidates = scores[
            chance.integers(4, size=(TRIES + 1, ROWS)), chance.integers(scores.shape[1], size=ROWS)
        ]
        *tests, better = (
            paired_test(*(METRICS_BY_NAME["rougeL"].mean_of(one, "") for one in (ours, champion)))
            for ours in (*candidates, candidates[0] + gain)
        )
        lucky += [
            any(promoted(test, tries if counted else 1) for tries, test in enumerate(tests, 1))
            for counted in (False, True)
        ]
        found += [promoted(better, tries) for tries in range(1, TRIES + 1)]
    yield {
        "Any promoted, uncounted": f"{lucky[0] / TRIALS:.1%}",
        "Counted": f"{lucky[1] / TRIALS:.1%}",
        "Gain": gain,
    } | {f"Found at try {tries}": f"{found[tries - 1] / TRIALS:.0%}" for tries in (1, 2, 5, 20)}


def promoted(test: PairedTest, tries: int) -> bool:
    return is_better(test, GateSettings(), tries).passed


if __name__ == "__main__":
    report("tries", measure())
