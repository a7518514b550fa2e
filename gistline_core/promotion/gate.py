"""Decides whether a candidate has been shown to be better than the model in use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gistline_core.config import GateSettings, metric_name
from gistline_core.config.settings import BY_LENGTH
from gistline_core.promotion.tries import level_for
from gistline_core.promotion.verdict import (
    AnyCheck,
    AsFaithful,
    BeatsLead,
    Better,
    Comparable,
    EnoughRows,
    Floor,
    NotDegenerate,
    Rival,
    SliceHolds,
    Verdict,
)
from gistline_core.scoring.bootstrap import PairedTest, paired_test
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.metrics import direction, metric_for
from gistline_core.scoring.metrics.metric import Statistics
from gistline_core.scoring.slices import groups_of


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
) -> Verdict:
    """The gate's verdict on the pair's candidate.

    `rival` names the pair's other system, `lead` is the lead-sentences baseline, and `tries` is this attempt's number.
    """
    checks = list(_gain_checks(pair, gate, seed, tries))
    remarks: list[AnyCheck] = []
    # An untuned model copies its source and so is trivially faithful. Losing to it in that is only a remark.
    if gate.keep_faithful and rival.kind != "untuned":
        checks += _faithfulness_checks(pair, gate.level, seed)
    else:
        remarks += _faithfulness_checks(pair, gate.level, seed)
    checks += _limit_checks(pair.candidate, gate)
    checks += _slice_checks(pair, gate, slices or [BY_LENGTH])

    metric = gate.primary
    if lead and metric in lead.summary.values:
        ours, theirs = pair.candidate.summary.values, lead.summary.values
        passed = not loses_to_lead(ours, theirs, metric)
        remarks.append(BeatsLead(passed=passed, metric=metric, ours=ours[metric], lead=theirs[metric]))
    return Verdict(rival=rival, checks=checks, remarks=remarks)


def loses_to_lead(ours: dict[str, float], lead: dict[str, float], metric: str) -> bool:
    """Whether our scores are worse in this metric than those of copying each source's first sentences."""
    return metric in lead and direction(metric) * (lead[metric] - ours[metric]) > 0


def is_better(test: PairedTest, gate: GateSettings, tries: int = 1) -> Better:
    """The `Better` check, which passes if the paired test shows the gate's required gain at this attempt's level."""
    level = level_for(gate.level, tries)
    passed = test.gain > gate.min_gain and test.p_value <= level
    return Better(passed=passed, comparison=test, min_gain=gate.min_gain, tries=tries, level=level)


def _gain_checks(pair: Pair, gate: GateSettings, seed: int, tries: int) -> Iterator[AnyCheck]:
    """Yields the checks on the gate's metric: `Comparable`, `EnoughRows` and `Better`.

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
    if rows:
        yield is_better(paired_test(ours, theirs, gate.min_gain, seed), gate, tries)


def _faithfulness_checks(pair: Pair, level: float, seed: int) -> Iterator[AnyCheck]:
    """Yields a check for each metric of faithfulness that both systems have. They share the level (Bonferroni)."""
    metrics = [name for name in pair.candidate.metrics if metric_for(name).needs_source and name in pair.rival.metrics]
    for metric in metrics:
        ours, theirs = pair.statistics(metric)
        if len(ours.rows):
            p_value = paired_test(theirs, ours, seed=seed).p_value
            passed = p_value > level / len(metrics)
            yield AsFaithful(passed=passed, metric=metric, ours=ours.score, theirs=theirs.score, p_value=p_value)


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
