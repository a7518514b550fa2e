"""How often the gate promotes, in a seeded simulation on the per-row ROUGE-L of four real systems."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from benchmarks.harness import arguments, report, rouge_l
from gistline_core.config import DataSettings, GateSettings
from gistline_core.promotion.gate import is_better
from gistline_core.scoring.bootstrap import PairedTest, paired_test
from gistline_core.scoring.metrics import METRICS_BY_NAME
from gistline_core.scoring.metrics.metric import Floats
from gistline_core.scoring.output_files import read_column

OUTPUTS = "mts-dialog/MTS-Dialog-Automatic-Summaries-ValidationSet.csv"
TRIALS = {50: 10_000, 500: 3_000, 5000: 200}  # by the number of test rows
SYSTEMS = 4
# A gain of this many standard errors is found four times in five by a one-sided test at 5% (1.645 + 0.842).
DETECTABLE_GAIN = 2.49


def rouge_test(ours: Floats, theirs: Floats) -> PairedTest:
    """The gate's paired test on two models' per-row ROUGE-L."""
    metric = METRICS_BY_NAME["rougeL"]
    return paired_test(metric.mean_of(ours, ""), metric.mean_of(theirs, ""))


def promotion_rate(pairs: Floats, rows: int, gain: float, trials: int) -> float:
    """The share of trials in which a candidate that is better by `gain` is promoted on `rows` test rows.

    Swapping each pair of scores at random makes the two models exactly as good, before `gain` is added to one.
    """
    rng = np.random.default_rng(0)
    gate = GateSettings()
    promoted = 0
    for _ in range(trials):
        ours, theirs = rng.permuted(rng.choice(pairs, rows), axis=1).T
        if rows >= gate.min_rows and is_better(rouge_test(ours + gain, theirs), gate).passed:
            promoted += 1
    return promoted / trials


def system_scores() -> Floats:
    """The per-row ROUGE-L of the four systems, as a matrix with a line for each system."""
    args = arguments()
    outputs, references = (
        [row.source for row in read_column(str(args.data / OUTPUTS), "source", DataSettings(source=name))]
        for name in ("Automatic Summary", "Reference Summary")
    )
    return rouge_l(outputs, [[text] for text in references]).rows[:, 0].reshape(SYSTEMS, -1)


def measure() -> Iterator[dict[str, Any]]:
    """A table row for each number of test rows."""
    pairs = np.vstack([np.column_stack(two) for two in combinations(system_scores(), 2)])
    spread = float(np.sqrt(np.mean(np.diff(pairs) ** 2)))
    for rows, trials in TRIALS.items():
        gain = round(DETECTABLE_GAIN * spread / rows**0.5, 1)
        yield {
            "Test rows": rows,
            "Spread of a row's gain": spread,
            "Trials": trials,
            "Equal models promoted": f"{promotion_rate(pairs, rows, 0, trials):.1%}",
            "Gain": gain,
            "Promoted with that gain": f"{promotion_rate(pairs, rows, gain, 200):.0%}",
        }


if __name__ == "__main__":
    report("gate", measure())
