"""How often the gate promotes, in a seeded simulation on the per-row ROUGE-L of four real systems."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from benchmarks.harness import arguments, report, rouge_l
from gistline_core.config import DataSettings, GateSettings
from gistline_core.promotion.gate import is_better
from gistline_core.scoring.bootstrap import paired_test
from gistline_core.scoring.metrics import METRICS_BY_NAME
from gistline_core.scoring.metrics.metric import Floats
from gistline_core.scoring.output_files import read_column

OUTPUTS = "mts-dialog/MTS-Dialog-Automatic-Summaries-ValidationSet.csv"
TRIALS = {50: 10_000, 500: 3_000, 5000: 200}  # by the number of test rows


def promotion_rate(pairs: Floats, rows: int, gain: float, trials: int) -> float:
    """Swapping each pair at random makes the two models exactly as good, before `gain` is added to one."""
    chance, promoted = np.random.default_rng(0), 0
    for _ in range(trials):
        ours, theirs = chance.permuted(chance.choice(pairs, rows), axis=1).T
        comparison = paired_test(*(METRICS_BY_NAME["rougeL"].mean_of(one, "") for one in (ours + gain, theirs)))
        promoted += rows >= GateSettings().min_rows and is_better(comparison, GateSettings()).passed
    return promoted / trials


def system_scores() -> Floats:
    """A line for each of the four systems."""
    args = arguments()
    outputs, references = (
        [row.source for row in read_column(str(args.data / OUTPUTS), "source", DataSettings(source=name))]
        for name in ("Automatic Summary", "Reference Summary")
    )
    return rouge_l(outputs, [[text] for text in references]).rows[:, 0].reshape(4, -1)


def measure() -> Iterator[dict[str, Any]]:
    pairs = np.vstack([np.column_stack(two) for two in combinations(system_scores(), 2)])
    spread = float(np.sqrt(np.mean(np.diff(pairs) ** 2)))
    for rows, trials in TRIALS.items():
        gain = round(2.49 * spread / rows**0.5, 1)  # what theory says is found four times in five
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
