"""Decides whether a candidate has been shown to be better than the model in use."""

from pydantic import BaseModel

from gistline_core.config import GateSettings
from gistline_core.scoring.bootstrap import PairedTest, paired_test
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.metrics import direction, label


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

    def refused(self, reason: str) -> "Verdict":
        return self.model_copy(update={"promoted": False, "reason": reason})


def judge(
    candidate: Evaluation,
    rival: Evaluation,
    champion: str | None,
    lead: Evaluation | None,
    gate: GateSettings,
    seed: int = 0,
) -> Verdict:
    """The rival is the champion, or the untuned model where there is none."""
    rival_name = f"the champion {champion}" if champion else "the untuned model"
    fair = ~(candidate.seen | rival.seen)
    left_out = int((~fair).sum())
    ours, theirs = candidate.summary.scores[gate.metric], rival.summary.scores[gate.metric]
    comparison = None
    if ours.signature != theirs.signature:
        passed, reason = False, f"Its {label(gate.metric)} cannot be compared with that of {rival_name}"
        reason += ", which has another vocabulary"
    elif not fair.any():
        passed = False
        reason = f"Not enough evidence: no test row is new to both models, and at least {gate.min_rows} are needed"
    else:
        statistics = [system.statistics(gate.metric)[fair] for system in (candidate, rival)]
        comparison = paired_test(statistics[0], statistics[1], gate.min_gain, seed)
        passed, reason = weigh(comparison, rival_name, gate)
        if left_out:
            reason += f", leaving out {left_out:,} test rows seen in training"
    if flaw := _flaw(candidate, gate):
        passed, reason = False, flaw
    if lead and (best := lead.summary.values[gate.metric]) > ours.value:
        reason += f"; it loses to simply copying the lead sentences ({ours.value:.1f} against {best:.1f})"
    return Verdict(
        promoted=passed, reason=reason + ".", comparison=comparison, rows_left_out=left_out, champion=champion
    )


def weigh(comparison: PairedTest, rival_name: str, gate: GateSettings) -> tuple[bool, str]:
    scores = f"{label(gate.metric)} {comparison.ours:.1f} against {comparison.theirs:.1f}"
    rows = f"on {comparison.rows:,} test rows"
    chance = "p < 0.01" if comparison.p_value < 0.01 else f"p = {comparison.p_value:.2f}"
    if comparison.rows < gate.min_rows:
        promising = comparison.gain > gate.min_gain
        needed = max(gate.min_rows, comparison.rows_needed(gate.level, gate.min_gain) if promising else 0)
        return False, f"Not enough evidence: {scores} for {rival_name} {rows}, and at least {needed:,} are needed"
    if comparison.gain <= 0:
        return False, f"It is no better than {rival_name}: {scores} {rows}"
    if comparison.gain <= gate.min_gain:
        return False, f"Its gain over {rival_name} is below the required {gate.min_gain:g}: {scores} {rows}"
    if comparison.p_value > gate.level:
        needed = comparison.rows_needed(gate.level, gate.min_gain)
        return False, (
            f"Not enough evidence: {scores} for {rival_name} {rows} could be chance ({chance}), "
            f"and about {needed:,} rows would tell"
        )
    return True, f"It beats {rival_name}: {scores} {rows} ({chance})"


def _flaw(candidate: Evaluation, gate: GateSettings) -> str | None:
    summary = candidate.summary
    if summary.degenerate_share > gate.max_degenerate_share:
        return f"Its outputs are degenerate: {summary.degenerate_share:.0%} are empty or looping"
    for metric, floor in gate.floors.items():
        if direction(metric) * (summary.values[metric] - floor) < 0:
            return f"Its {label(metric)} of {summary.values[metric]:.1f} misses the required {floor:g}"
    return None
