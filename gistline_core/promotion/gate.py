"""Decides whether a candidate has been shown to be better than the model in use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gistline_core.config import GateSettings, ScoreSettings, metric_name
from gistline_core.config.settings import BY_LENGTH
from gistline_core.promotion.tries import level_for
from gistline_core.promotion.verdict import (
    AnyCheck,
    AsFaithful,
    BeatsIncumbent,
    BeatsLead,
    Better,
    Comparable,
    EnoughRows,
    Faster,
    Floor,
    Judged,
    NotDegenerate,
    Rival,
    SameJob,
    SliceHolds,
    Supported,
    Verdict,
)
from gistline_core.scoring.baselines import reference_predictions
from gistline_core.scoring.bootstrap import PairedTest, paired_test
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.metrics import direction, metric_for
from gistline_core.scoring.metrics.faithfulness import FAITHFULNESS, UNSUPPORTED
from gistline_core.scoring.metrics.length import SECONDS
from gistline_core.scoring.metrics.metric import Statistics
from gistline_core.scoring.slices import groups_of
from gistline_core.scoring.timing import Timings

_TIMING_NOISE = 0.1  # the share of the rival's time by which two loads of one model can differ throughout
_TOLERATED_UNSUPPORTED = 5.0  # percentage points above the references; on many rows any excess would be significant


@dataclass(frozen=True)
class Pair:
    """The evaluations of a candidate and its rival, on the same test rows."""

    candidate: Evaluation
    rival: Evaluation

    def statistics(self, metric: str, among: NDArray[np.bool_] | None = None) -> tuple[Statistics, Statistics]:
        """The candidate's statistics and the rival's, on the rows that were measured for both and learnt by neither.

        `among` is a mask that limits the rows further.
        """
        ours, theirs = self.candidate.statistics(metric), self.rival.statistics(metric)
        rows = ours.measured & theirs.measured & ~self.seen
        if among is not None:
            rows &= among
        return ours[rows], theirs[rows]

    @property
    def seen(self) -> NDArray[np.bool_]:
        """For each row, whether the candidate or the rival was trained on it."""
        return self.candidate.seen | self.rival.seen


def decide(
    pair: Pair,
    rival: Rival,
    gate: GateSettings,
    lead: Evaluation | None = None,
    seed: int = 0,
    slices: Sequence[str] = (),
    tries: int = 1,
    *,
    incumbent: Evaluation | None = None,
    job: SameJob | None = None,
    timings: Timings | None = None,
) -> Verdict:
    """The gate's verdict on the pair's candidate.

    `rival` names the pair's other system, `lead` is the lead-sentences baseline, and `tries` is this attempt's number.
    `incumbent` is mentioned if the rival is a champion, and `job` is the check on that champion's job. `timings` are
    needed if the gate's metric is seconds.
    """
    checks = list(_gain_checks(pair, gate, seed, tries, timings))
    remarks: list[AnyCheck] = []
    # An untuned model copies its source and so is trivially faithful. Losing to it in that is only a remark.
    # On a user's data, a model of the built-in sample is as good as untuned.
    is_untuned = rival.kind == "untuned" or (job is not None and job.relation == "user_against_sample")
    if gate.keep_faithful and not is_untuned:
        checks += _faithfulness_checks(pair, gate.level, seed)
    else:
        remarks += _faithfulness_checks(pair, gate.level, seed)
    if gate.keep_faithful and rival.kind == "champion" and not is_untuned:
        checks += _judge_checks(pair)
    checks += _limit_checks(pair.candidate, gate)
    checks += _slice_checks(pair, gate, slices or [BY_LENGTH])

    if job:
        checks.append(job)
    if is_untuned or rival.kind == "incumbent":
        checks += _first_model_checks(pair.candidate, lead, gate, seed)
    remarks += _baseline_remarks(pair.candidate, lead, incumbent if rival.kind == "champion" else None, gate, seed)
    return Verdict(rival=rival, checks=checks, remarks=remarks)


def is_better(test: PairedTest, gate: GateSettings, tries: int = 1) -> Better:
    """The `Better` check, which passes if the paired test shows the gate's required gain at this attempt's level."""
    level = level_for(gate.level, tries)
    passed = test.gain > gate.min_gain and test.p_value <= level
    return Better(passed=passed, comparison=test, min_gain=gate.min_gain, tries=tries, level=level)


def is_faster(timings: Timings | None, gate: GateSettings, seed: int = 0, tries: int = 1) -> Faster:
    """The `Faster` check, which passes if the rounds show a saving beyond both the required gain and the noise."""
    if timings is None:
        return Faster(passed=False)
    ours, theirs = (metric_for(SECONDS).mean_of(seconds, "") for seconds in (timings.ours, timings.theirs))
    min_gain = max(gate.min_gain, _TIMING_NOISE * theirs.score)
    test = paired_test(ours, theirs, min_gain, seed)
    return Faster(passed=test.p_value <= level_for(gate.level, tries), comparison=test, min_gain=min_gain)


def _gain_checks(pair: Pair, gate: GateSettings, seed: int, tries: int, timings: Timings | None) -> Iterator[AnyCheck]:
    """Yields the checks on the gate's metric: `Comparable`, `EnoughRows`, and `Better` or for seconds `Faster`.

    It stops early if the scores are not comparable, or if no row is left to test.
    """
    ours, theirs = pair.statistics(gate.primary)
    comparable = ours.signature == theirs.signature
    yield Comparable(passed=comparable, metric=gate.primary)
    if not comparable:
        return

    rows = len(ours.rows)
    yield EnoughRows(
        passed=rows >= gate.min_rows, rows=rows, min_rows=gate.min_rows, rows_left_out=int(pair.seen.sum())
    )
    if gate.primary == SECONDS:
        yield is_faster(timings, gate, seed, tries)
    elif rows:
        yield is_better(paired_test(ours, theirs, gate.min_gain, seed), gate, tries)


def _faithfulness_checks(pair: Pair, level: float, seed: int) -> Iterator[AnyCheck]:
    """Yields a check for each metric of faithfulness that both have alike. They share the level (Bonferroni)."""
    shared = [metric_for(name) for name in pair.candidate.metrics if name in pair.rival.metrics]
    metrics = [metric.name for metric in shared if metric.needs_source and not metric.is_descriptive]
    for metric in metrics:
        ours, theirs = pair.statistics(metric)
        if len(ours.rows) and ours.signature == theirs.signature:
            p_value = paired_test(theirs, ours, seed=seed).p_value
            passed = p_value > level / len(metrics)
            yield AsFaithful(passed=passed, metric=metric, ours=ours.score, theirs=theirs.score, p_value=p_value)


def _judge_checks(pair: Pair) -> Iterator[AnyCheck]:
    """Yields the `Judged` check, or nothing if the run did not ask for a judge."""
    systems = (pair.candidate, pair.rival)
    if any(system.summary.judge_missing for system in systems):
        yield Judged(passed=False, judge_missing=True)
    elif all(FAITHFULNESS in system.metrics for system in systems):
        ours, theirs = pair.statistics(FAITHFULNESS)
        yield Judged(passed=ours.signature == theirs.signature, judge_missing=False)


def _first_model_checks(
    candidate: Evaluation, lead: Evaluation | None, gate: GateSettings, seed: int
) -> Iterator[AnyCheck]:
    """Yields the checks against the references and the lead sentences, which stand in for a champion of this job."""
    if gate.keep_faithful and UNSUPPORTED in candidate.metrics:
        ours = candidate.statistics(UNSUPPORTED)
        references = ours.metric.measure(reference_predictions(candidate.predictions()), ScoreSettings())
        rows = ours.measured & ~candidate.seen
        if rows.any():
            test = paired_test(references[rows], ours[rows], _TOLERATED_UNSUPPORTED, seed)
            yield Supported(
                passed=test.p_value > gate.level, ours=test.theirs, references=test.ours, p_value=test.p_value
            )

    if lead and (test_of_lead := _baseline_test(Pair(lead, candidate), gate, seed)):
        yield BeatsLead(
            passed=test_of_lead.p_value > gate.level,
            metric=test_of_lead.metric,
            ours=test_of_lead.theirs,
            lead=test_of_lead.ours,
        )


def _baseline_remarks(
    candidate: Evaluation, lead: Evaluation | None, incumbent: Evaluation | None, gate: GateSettings, seed: int
) -> Iterator[AnyCheck]:
    """Yields the remarks on how the candidate stands against the lead sentences and against the incumbent."""
    if lead and (test := _baseline_test(Pair(candidate, lead), gate, seed)):
        yield BeatsLead(passed=test.gain >= 0, metric=test.metric, ours=test.ours, lead=test.theirs)
    if incumbent and (test := _baseline_test(Pair(candidate, incumbent), gate, seed)):
        yield BeatsIncumbent(passed=test.gain >= 0, column=incumbent.summary.method.get("column"), comparison=test)


def _baseline_test(pair: Pair, gate: GateSettings, seed: int) -> PairedTest | None:
    """The paired test of two systems of which one is no model. None if they have no such metric or row in common.

    It is in the gate's metric only if that measures quality, since copying takes no time and invents nothing.
    """
    shared = [name for name in (gate.primary, *pair.candidate.metrics) if name in pair.rival.metrics]
    metric = next((name for name in shared if metric_for(name).measures_quality), None)
    if metric is None:
        return None
    ours, theirs = pair.statistics(metric)
    return paired_test(ours, theirs, seed=seed) if len(ours.rows) else None


def _limit_checks(candidate: Evaluation, gate: GateSettings) -> Iterator[AnyCheck]:
    """Yields the checks that need no rival: the share of degenerate outputs, and each floor."""
    share = candidate.summary.degenerate_share
    yield NotDegenerate(passed=share <= gate.max_degenerate_share, share=share, max_share=gate.max_degenerate_share)
    for key, bound in gate.floors.items():
        metric = metric_name(key)
        value = candidate.summary.values[metric]
        yield Floor(passed=direction(metric) * (value - bound) >= 0, metric=metric, value=value, bound=bound)


def _slice_checks(pair: Pair, gate: GateSettings, columns: Sequence[str]) -> Iterator[AnyCheck]:
    """Yields a check for each slice that has enough rows, or nothing if the gate has no `max_slice_drop`."""
    if gate.max_slice_drop is None:
        return
    for column in columns:
        for value, rows in groups_of(pair.candidate, column).items():
            ours, theirs = pair.statistics(gate.primary, rows)
            if len(ours.rows) >= gate.min_rows:
                yield SliceHolds(
                    passed=ours.metric.direction * (theirs.score - ours.score) <= gate.max_slice_drop,
                    column=column,
                    value=value,
                    metric=gate.primary,
                    rows=len(ours.rows),
                    ours=ours.score,
                    theirs=theirs.score,
                    max_drop=gate.max_slice_drop,
                )
