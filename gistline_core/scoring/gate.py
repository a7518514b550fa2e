"""Decides whether a candidate has been shown to be better than the model in use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from gistline_core.config import GateSettings
from gistline_core.config.scores import BY_LENGTH, metric_name
from gistline_core.errors import excerpt
from gistline_core.scoring.bootstrap import PairedTest, paired_test
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.metrics import direction, figure, label
from gistline_core.scoring.metrics.metric import Statistics
from gistline_core.scoring.slices import groups_of
from gistline_core.scoring.tries import level_for


class Verdict(BaseModel):
    promoted: bool
    reason: str
    comparison: PairedTest | None = None
    rows_left_out: int = 0
    """Test rows that one of the two models was trained on."""
    champion: str | None = None
    """The champion at the time, as `NAME@N`."""
    model: str | None = None
    """The candidate, once it is registered."""

    rival: str | None = None
    """What it was compared with, in words."""
    tries: int = 1
    """Which try this was, against this champion on these rows."""
    test_rows: list[int] = []
    """A sketch of them."""

    def refused(self, reason: str) -> "Verdict":
        return self.model_copy(update={"promoted": False, "reason": reason})


def decide(
    candidate: Evaluation,
    rival: Evaluation,
    champion: str | None,
    lead: Evaluation | None,
    gate: GateSettings,
    seed: int = 0,
    slices: Sequence[str] = (),
    tries: int = 1,
) -> Verdict:
    """The rival is the champion; or where there is none, the incumbent; or else the untuned model."""
    in_use = f"the champion {champion}" if champion else gate.incumbent and f"the incumbent ({gate.incumbent})"
    pair, metric = Pair(candidate, rival, in_use or "the untuned model", seed), gate.primary
    ours, fair = candidate.summary.scores[metric], pair.fair_rows(metric)
    seen = int((candidate.seen | rival.seen).sum())
    comparison = None
    if ours.signature != rival.summary.scores[metric].signature:
        passed, reason = False, f"Its {label(metric)} cannot be compared with that of {pair.rival_name}"
        reason += ", which has another vocabulary"
    elif not fair.any():
        passed = False
        reason = f"Not enough evidence: no test row is new to both models, and at least {gate.min_rows} are needed"
    else:
        comparison = paired_test(*pair.statistics(metric), gate.min_gain, seed)
        passed, reason = weigh(comparison, pair.rival_name, gate, tries)
        if seen:
            reason += f", leaving out {seen:,} test rows seen in training"
    less_faithful = pair.less_faithful(gate.level)
    if less_faithful and in_use and gate.keep_faithful:
        passed, reason = False, f"It is {less_faithful}; otherwise, {reason[0].lower()}{reason[1:]}"
    elif flaw := _flaw(candidate, gate) or pair.worse_slice(slices, gate):
        passed, reason = False, flaw
    elif less_faithful:  # an untuned model copies its source, and so is faithful without any merit
        reason += f"; but it is {less_faithful}"
    if lead and loses_to_lead(candidate.summary.values, lead.summary.values, metric):
        reason += (
            f"; it loses to simply copying the lead sentences ({ours.value:.1f} against "
            f"{lead.summary.values[metric]:.1f})"
        )
    return Verdict(
        promoted=passed,
        reason=reason + ".",
        comparison=comparison,
        rows_left_out=seen,
        champion=champion,
        rival=pair.rival_name,
        tries=tries,
    )


def loses_to_lead(ours: dict[str, float], lead: dict[str, float], metric: str) -> bool:
    return metric in lead and direction(metric) * (lead[metric] - ours[metric]) > 0


@dataclass(frozen=True)
class Pair:
    """Two systems on the rows that are fair to both."""

    candidate: Evaluation
    rival: Evaluation
    rival_name: str
    seed: int = 0

    def fair_rows(self, metric: str) -> NDArray[np.bool_]:
        ours, theirs = (one.statistics(metric).measured & ~one.seen for one in (self.candidate, self.rival))
        return ours & theirs

    def statistics(self, metric: str, among: Any = True) -> tuple[Statistics, Statistics]:
        rows = self.fair_rows(metric) & among
        return self.candidate.statistics(metric)[rows], self.rival.statistics(metric)[rows]

    def less_faithful(self, level: float) -> str | None:
        shared = [
            name
            for name in ("unsupported", "faithfulness")
            if name in self.candidate.metrics and name in self.rival.metrics
        ]
        for metric in (name for name in shared if self.fair_rows(name).any()):
            ours, theirs = self.statistics(metric)
            if (test := paired_test(theirs, ours, seed=self.seed)).p_value <= level / len(shared):
                finding = f"the judge gives it {ours.score:.1f} against {theirs.score:.1f}"
                if metric == "unsupported":
                    finding = (
                        f"{ours.score:.0f}% of its summaries have a number or name that the source lacks, "
                        f"against {theirs.score:.0f}%"
                    )
                return f"less faithful than {self.rival_name}: {finding} ({_chance(test.p_value)})"
        return None

    def worse_slice(self, columns: Sequence[str], gate: GateSettings) -> str | None:
        if gate.max_slice_drop is None:
            return None
        for column in columns or [BY_LENGTH]:
            for value, rows in groups_of(self.candidate, column).items():
                ours, theirs = self.statistics(gate.primary, rows)
                if (
                    len(ours.rows) >= gate.min_rows
                    and ours.metric.direction * (theirs.score - ours.score) > gate.max_slice_drop
                ):
                    return (
                        f"It is worse than {self.rival_name} where {column} is {excerpt(value)}: {ours.metric.label} "
                        f"{ours.score:.1f} against {theirs.score:.1f} on {len(ours.rows):,} rows, beyond "
                        f"the allowed {gate.max_slice_drop:g}"
                    )
        return None


def weigh(comparison: PairedTest, rival_name: str, gate: GateSettings, tries: int = 1) -> tuple[bool, str]:
    scores = f"{label(gate.metric)} {figure(comparison.ours)} against {figure(comparison.theirs)}"
    rows = f"on {comparison.rows:,} test rows"
    level, chance = level_for(gate.level, tries), _chance(comparison.p_value)
    if comparison.rows < gate.min_rows:
        promising = comparison.gain > gate.min_gain
        needed = max(gate.min_rows, comparison.rows_needed(level, gate.min_gain) if promising else 0)
        return False, f"Not enough evidence: {scores} for {rival_name} {rows}, and at least {needed:,} are needed"
    if comparison.gain <= 0:
        return False, f"It is no better than {rival_name}: {scores} {rows}"
    if comparison.gain <= gate.min_gain:
        return False, f"Its gain over {rival_name} is below the required {gate.min_gain:g}: {scores} {rows}"
    if comparison.p_value > level:
        if tries > 1:
            chance = f"p = {comparison.p_value:.2g}, where try {tries} on these rows needs p < {level:.2g}"
        needed = comparison.rows_needed(level, gate.min_gain)
        return False, (
            f"Not enough evidence: {scores} for {rival_name} {rows} could be chance ({chance}), "
            f"and about {needed:,} rows would tell"
        )
    return True, f"It beats {rival_name}: {scores} {rows} ({chance})"


def _flaw(candidate: Evaluation, gate: GateSettings) -> str | None:
    summary = candidate.summary
    if summary.degenerate_share > gate.max_degenerate_share:
        return f"Its outputs are degenerate: {summary.degenerate_share:.0%} are empty or looping"
    for metric, floor in ((metric_name(key), floor) for key, floor in gate.floors.items()):
        if direction(metric) * (summary.values[metric] - floor) < 0:
            bound = "misses the required" if direction(metric) > 0 else "is over the allowed"
            return f"Its {label(metric)} of {figure(summary.values[metric])} {bound} {floor:g}"
    return None


def _chance(p_value: float) -> str:
    return "p < 0.01" if p_value < 0.01 else f"p = {p_value:.2g}"
