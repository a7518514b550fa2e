"""Decides whether a candidate has been shown to be better than the one in use, truer and no worse, or good enough."""

from collections.abc import Iterator, Sequence

from gistline_core.config import GateSettings, ScoreSettings, metric_name
from gistline_core.config.evaluation import BY_LENGTH
from gistline_core.promotion import good_enough, truer
from gistline_core.promotion.pair import Pair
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
    IndependentJudge,
    Judged,
    NotDegenerate,
    Rival,
    SameJob,
    SliceHolds,
    SlicesCompared,
    Supported,
    Verdict,
)
from gistline_core.scoring.baselines import reference_predictions
from gistline_core.scoring.bootstrap import PairedTest, paired_test
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.metrics import direction, metric_for
from gistline_core.scoring.metrics.faithfulness import FAITHFULNESS, UNSUPPORTED
from gistline_core.scoring.metrics.length import SECONDS
from gistline_core.scoring.slices import groups_of
from gistline_core.scoring.timing import Timings

_TIMING_NOISE = 0.1  # the share of the rival's time by which two loads of one model can differ throughout
_TOLERATED_UNSUPPORTED = 5.0  # percentage points above the references; on many rows any excess would be significant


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
    `incumbent` is for a rival that is a champion, and `job` is the check on that champion's job. `timings` are
    needed if the gate's metric is seconds.
    """
    # An untuned model copies its source and so is trivially faithful. Losing to it in that is only a remark.
    # On a user's data, a model of the built-in sample is as good as untuned.
    is_untuned = rival.kind == "untuned" or (job is not None and job.relation == "user_against_sample")
    # A judge doubts paraphrase, so it would favour a small model over an incumbent such as an LLM.
    may_be_truer = not is_untuned and rival.kind != "incumbent"
    # Only a rival that stays as it is may be given a margin. Against each champion in turn, the losses would add up.
    is_references = pair.rival.is_of_references
    if is_references or (gate.margin is not None and rival.kind in ("incumbent", "model")):
        checks = list(good_enough.checks(pair, rival, gate, seed, tries))
    else:
        checks = list(_gain_checks(pair, gate, seed, tries, timings, may_be_truer))
        if gate.margin is not None and gate.primary == SECONDS and not is_untuned:
            checks += _quality_checks(pair, rival, incumbent, gate, seed, tries)

    remarks: list[AnyCheck] = []
    if gate.keep_faithful and not (is_untuned or is_references):  # against the references, the margin is for this
        checks += _faithfulness_checks(pair, gate.level, seed)
    else:
        remarks += _faithfulness_checks(pair, gate.level, seed)
    if is_references or (gate.keep_faithful and rival.kind == "champion" and not is_untuned):
        checks += _judge_checks(pair)
    checks += _limit_checks(pair.candidate, gate)
    checks += _slice_checks(pair, gate, slices or [BY_LENGTH])
    if gate.max_slice_drop is not None and gate.primary not in pair.metrics:
        remarks.append(SlicesCompared(passed=False, metric=gate.primary))

    if job:
        checks.append(job)
    if is_untuned or rival.kind == "incumbent":
        checks += _first_model_checks(pair.candidate, lead, gate, seed)
    remarks += _baseline_remarks(pair.candidate, lead, incumbent if rival.kind == "champion" else None, gate, seed)
    return Verdict(rival=rival, checks=checks, remarks=remarks)


def is_better(test: PairedTest, gate: GateSettings, tries: int = 1, share: float = 1.0) -> Better:
    """The `Better` check, which passes if the paired test shows the required gain at `share` of this try's level."""
    level = share * level_for(gate.level, tries)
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


def _gain_checks(
    pair: Pair, gate: GateSettings, seed: int, tries: int, timings: Timings | None, may_be_truer: bool
) -> Iterator[AnyCheck]:
    """Yields `Comparable`, `EnoughRows`, and the checks on the gain: `Better`, `Faster`, or those of both routes.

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
        test = paired_test(ours, theirs, gate.min_gain, seed)
        if may_be_truer and (paired := _statistics_for_truer(pair, gate)):
            yield from _checks_of_both_routes(pair.candidate, test, paired, gate, seed, tries)
        else:
            yield is_better(test, gate, tries)


def _quality_checks(
    pair: Pair, rival: Rival, incumbent: Evaluation | None, gate: GateSettings, seed: int, tries: int
) -> list[AnyCheck]:
    """The check that a model which is promoted for its speed is still good enough.

    It is made against the incumbent where that can be scored, so that a series of faster models loses one margin.
    """
    if incumbent and not incumbent.is_of_references:
        pair = Pair(pair.candidate, incumbent)
        rival = Rival(kind="incumbent", name=incumbent.summary.method.get("column"))
    checks = good_enough.checks(pair, rival, gate, seed, tries)
    return [check for check in checks if not (isinstance(check, EnoughRows) and check.passed)]


def _statistics_for_truer(pair: Pair, gate: GateSettings) -> truer.Paired | None:
    """The statistics that the second route reads. None if the settings, or what was measured, close that route.

    No score has a say in this, or the first route could not keep the whole level where the second is closed.
    """
    metrics = truer.metrics_of_route(gate)
    if not truer.is_allowed(gate) or not set(pair.metrics).issuperset(metrics):
        return None
    paired = {metric: pair.statistics(metric) for metric in metrics}
    if all(ours.signature == theirs.signature and len(ours.rows) >= gate.min_rows for ours, theirs in paired.values()):
        return paired
    return None


def _checks_of_both_routes(
    candidate: Evaluation, test: PairedTest, paired: truer.Paired, gate: GateSettings, seed: int, tries: int
) -> list[AnyCheck]:
    """The checks of the route that the candidate passes, or of both if it passes neither.

    `test` is the paired test for a gain in the gate's metric.
    """
    second: list[AnyCheck]
    if truer.was_chosen_by_its_judge(candidate):
        better = is_better(test, gate, tries)
        second = [IndependentJudge(passed=False)]
    else:
        better = is_better(test, gate, tries, share=1 - truer.TRUER_SHARE)
        second = truer.route_checks(paired, gate, seed, tries)

    if better.passed:
        return [better]
    return second if all(check.passed for check in second) else [better, *second]


def _faithfulness_checks(pair: Pair, level: float, seed: int) -> Iterator[AnyCheck]:
    """Yields a check for each metric of faithfulness that both have alike. They share the level (Bonferroni)."""
    shared = map(metric_for, pair.metrics)
    metrics = [metric.name for metric in shared if metric.needs_source and not metric.is_descriptive]
    is_one_sided = truer.was_chosen_by_its_judge(pair.rival) and not truer.was_chosen_by_its_judge(pair.candidate)
    for metric in metrics:
        ours, theirs = pair.statistics(metric)
        if len(ours.rows) and ours.signature == theirs.signature:
            p_value = paired_test(theirs, ours, seed=seed).p_value
            yield AsFaithful(
                passed=p_value > level / len(metrics),
                metric=metric,
                ours=ours.score,
                theirs=theirs.score,
                p_value=p_value,
                rival_is_flattered=is_one_sided and metric == FAITHFULNESS,
            )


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
    """The paired test of quality of two systems of which one is no model. None without a metric or a row in common."""
    metric = pair.quality_metric(gate.primary)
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
    """Yields a check for each slice that has enough rows, or nothing without a limit or a rival's score."""
    if gate.max_slice_drop is None or gate.primary not in pair.metrics:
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
