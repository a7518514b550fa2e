"""How often the gate promotes, in a seeded simulation on the per-row ROUGE-L of real systems.

The first table is of the route by a gain alone. The second adds the route for a truer model, at several splits of the
level. No judge is run for it: its scores are drawn, and like a real judge's lie mostly near 0 or 100.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from benchmarks.harness import arguments, report, rouge_l
from benchmarks.own_outputs import own_outputs, rows_of
from gistline_core.config import DataSettings, GateSettings
from gistline_core.promotion.gate import is_better
from gistline_core.promotion.margin import is_no_worse
from gistline_core.promotion.tries import level_for
from gistline_core.scoring.bootstrap import PairedTest, paired_test
from gistline_core.scoring.metrics import METRICS_BY_NAME
from gistline_core.scoring.metrics.metric import Floats
from gistline_core.scoring.output_files import read_column

OUTPUTS = "mts-dialog/MTS-Dialog-Automatic-Summaries-ValidationSet.csv"
TRIALS = {50: 10_000, 500: 3_000, 5000: 200}  # by the number of test rows
SYSTEMS = 4
# A gain of this many standard errors is found four times in five by a one-sided test at 5% (1.645 + 0.842).
DETECTABLE_GAIN = 2.49

GATE = GateSettings()
SHARES = np.array([0, 0.1, 0.2, 0.5])  # the second route's share of the level; at 0 it is closed
_NULL_TRIALS, _POWER_TRIALS = 5000, 1000
DOUBTED = 0.4  # the share of the champion's summaries that the judge doubts
SHARED_VARIANCE = 0.3  # how much of a summary's truth is due to its row, whichever model wrote it


class Case(NamedTuple):
    """How a candidate differs from the champion."""

    rouge_factor: float = 1.0
    doubted: float = DOUBTED
    correlation: float = 0.0
    """Between a row's gain in ROUGE-L and its gain in the truth from which the judge's score follows."""
    steepness: float = 5.0
    """Of the judge's score in that truth. At 5, two scores in three are under 10 or over 90."""


NULLS = {
    "Equal": Case(),
    "Equal; the gains correlate at 0.8": Case(correlation=0.8),
    "Equal; the gains correlate at -0.8": Case(correlation=-0.8),
    "Equal; the judge gives only 0 or 100": Case(steepness=1e6),
    "Never doubted, but worse by the margin": Case(rouge_factor=1 - (GATE.max_loss_if_truer or 0), doubted=0),
}
TRUER = {
    "Equal ROUGE-L; 20% doubted against 40%": Case(doubted=0.2),
    "Equal ROUGE-L; 10% doubted against 40%": Case(doubted=0.1),
}


def rouge_test(ours: Floats, theirs: Floats) -> PairedTest:
    """The gate's paired test on two models' per-row ROUGE-L."""
    metric = METRICS_BY_NAME["rougeL"]
    return paired_test(metric.mean_of(ours, ""), metric.mean_of(theirs, ""))


def promotion_rate(pairs: Floats, rows: int, gain: float, trials: int) -> float:
    """The share of trials in which a candidate that is better by `gain` is promoted on `rows` test rows.

    Swapping each pair of scores at random makes the two models exactly as good, before `gain` is added to one.
    """
    rng = np.random.default_rng(0)
    promoted = 0
    for _ in range(trials):
        ours, theirs = rng.permuted(rng.choice(pairs, rows), axis=1).T
        if rows >= GATE.min_rows and is_better(rouge_test(ours + gain, theirs), GATE).passed:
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


def two_models_scores(data: str = "sample") -> Floats:
    """The ROUGE-L of two tuned models, with a line for each row that both answered.

    On the sample they answer much alike, so a tie is readily shown to be no worse: the second route's riskiest case.
    """
    folder = arguments().data
    scores: dict[str, list[float]] = {}
    for split in ("validation", "test"):
        references = {row.source: row.references for row in rows_of(folder, data, split)}
        for output in own_outputs(folder, split):
            if output.data == data and output.system in ("t5-small", "flan-t5-base"):
                score = rouge_l([output.summary], [references[output.source]]).score
                scores.setdefault(output.source, []).append(score)
    return np.array([pair for pair in scores.values() if len(pair) == 2])


def judge_scores(truth: Floats, doubted: float = DOUBTED, steepness: float = Case().steepness) -> Floats:
    """Scores from 0 to 100 for standard normal `truth`, of which the share `doubted` is under 50."""
    return np.asarray(100 * expit(steepness * (truth - ndtri(doubted))))


def could_pass(ours: Floats, theirs: Floats, level: float, min_gain: float = 0.0) -> bool:
    """Whether the paired test is worth its time. Its p-value is never below that of the gain's standard error."""
    gains = ours - theirs
    slack = 0.9  # for the resampled standard error, which is off by 2% or so
    return bool(gains.mean() - min_gain > slack * ndtri(1 - level) * gains.std() / len(gains) ** 0.5)


def promoted_by_share(rouge: tuple[Floats, Floats], judged: tuple[Floats, Floats], tries: int = 1) -> Floats:
    """For each of `SHARES`, 1 if either route passes and else 0. Each pair is the candidate's and the champion's.

    The gate's other checks can only refuse, and are left out.
    """
    level = level_for(GATE.level, tries)
    p_better = rouge_test(*rouge).p_value if could_pass(*rouge, level) else 1.0
    passed = p_better <= (1 - SHARES) * level

    margin = (GATE.max_loss_if_truer or 0) * rouge[1].mean()
    if not passed.all() and could_pass(*judged, SHARES.max() * level) and could_pass(*rouge, level, -margin):
        ours, theirs = (METRICS_BY_NAME["rougeL"].mean_of(scores, "") for scores in rouge)
        if is_no_worse(ours, theirs, margin, level).passed:
            ours, theirs = (METRICS_BY_NAME["faithfulness"].mean_of(scores, "") for scores in judged)
            passed |= (SHARES > 0) & (paired_test(ours, theirs).p_value <= SHARES * level)
    return np.asarray(passed, float)


def rates_by_share(pairs: Floats, rows: int, case: Case, trials: int) -> Floats:
    """For each of `SHARES`, the share of trials in which this case's candidate is promoted on `rows` test rows."""
    rng = np.random.default_rng(0)
    spread = np.sqrt(np.mean(np.diff(pairs) ** 2))
    promoted = np.zeros(len(SHARES))
    for _ in range(trials):
        ours, theirs = rng.permuted(rng.choice(pairs, rows), axis=1).T
        common, noise = rng.normal(size=(2, rows))
        lead = case.correlation * (ours - theirs) / spread + np.sqrt(1 - case.correlation**2) * noise
        middle, half_gap = np.sqrt((1 + SHARED_VARIANCE) / 2) * common, np.sqrt((1 - SHARED_VARIANCE) / 2) * lead
        judged = (
            judge_scores(middle + half_gap, case.doubted, case.steepness),
            judge_scores(middle - half_gap, DOUBTED, case.steepness),
        )
        promoted += promoted_by_share((case.rouge_factor * ours, theirs), judged)
    return promoted / trials


def by_share(rates: Floats) -> dict[str, str]:
    """A table's cells for a rate at each of `SHARES`."""
    return {f"Share {share:g}": f"{rate:.1%}" for share, rate in zip(SHARES, rates, strict=True)}


def measure_both_routes() -> Iterator[dict[str, Any]]:
    """A table row for each case and number of test rows, with a column for each split of the level."""
    pairs = two_models_scores()
    spread = float(np.sqrt(np.mean(np.diff(pairs) ** 2)))
    for rows in (20, 60, 200):
        gain = DETECTABLE_GAIN * spread / rows**0.5
        better = {f"Equally true; {gain:.1f} more in ROUGE-L": Case(rouge_factor=1 + gain / pairs.mean())}
        for cases, trials in ((NULLS, _NULL_TRIALS), (better | TRUER, _POWER_TRIALS)):
            for name, case in cases.items():
                rates = rates_by_share(pairs, rows, case, trials)
                yield {"Test rows": rows, "Candidate": name, "Trials": trials} | by_share(rates)


if __name__ == "__main__":
    report("gate", measure())
    report("gate_both_routes", measure_both_routes())
