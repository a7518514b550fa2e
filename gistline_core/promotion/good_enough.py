"""The checks by which a model is good enough: it need not beat its rival, but must be within a margin of it."""

import math
from collections.abc import Iterator

from gistline_core.config import GateSettings
from gistline_core.promotion import truer
from gistline_core.promotion.margin import is_no_worse, margin_test
from gistline_core.promotion.pair import Pair
from gistline_core.promotion.tries import level_for
from gistline_core.promotion.verdict import (
    AnyCheck,
    EnoughRows,
    FairMeasure,
    GoodEnough,
    IndependentJudge,
    NoWorse,
    Rival,
)
from gistline_core.scoring.bootstrap import PairedTest
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.metrics.descriptive import COPIED, OMITTED, WORDS
from gistline_core.scoring.metrics.faithfulness import UNSUPPORTED
from gistline_core.scoring.metrics.metric import Statistics

DOUBTFUL_MARGIN = 5.0
"""The margin in percentage points of doubtful summaries, unless the user sets one."""
_LEAST_LENGTH_SHARE = 0.8  # of the rival's words
_MOST_OMITTED = 50.0  # percent; two good summaries of a text differ too, so some omission is no fault


def checks(pair: Pair, rival: Rival, gate: GateSettings, seed: int = 0, tries: int = 1) -> Iterator[AnyCheck]:
    """Yields `EnoughRows` and `GoodEnough`, and against the references the checks for shortcuts too.

    It yields only a failed `FairMeasure` if no score can compare the two.
    """
    paired = _fair_statistics(pair, gate)
    if paired is None:
        yield FairMeasure(passed=False)
        return

    rows = len(paired[0].rows)
    yield EnoughRows(
        passed=rows >= gate.min_rows, rows=rows, min_rows=gate.min_rows, rows_left_out=int(pair.seen.sum())
    )
    if rows:
        yield is_good_enough(*paired, rival, gate, seed, tries)
    if rows and pair.rival.is_of_references:
        yield from _shortcut_checks(pair, gate.level, seed)


def is_good_enough(
    ours: Statistics, theirs: Statistics, rival: Rival, gate: GateSettings, seed: int = 0, tries: int = 1
) -> GoodEnough:
    """The `GoodEnough` check. The same test, turned round, says whether the loss is clearly beyond the margin."""
    margin = DOUBTFUL_MARGIN if gate.margin is None else gate.margin
    level = level_for(gate.level, tries)
    no_worse = is_no_worse(ours, theirs, margin, level, seed)
    their_lead = margin_test(theirs, ours, margin, seed)

    has_rows = their_lead.rows >= gate.min_rows
    passed = has_rows and no_worse.passed
    is_worse = has_rows and their_lead.gain > margin and their_lead.p_value <= gate.level
    needed = _rows_to_tell(no_worse, their_lead, gate.level)
    return GoodEnough(
        passed=passed,
        shown_worse=is_worse,
        rows_needed=max(needed, gate.min_rows) if needed and not (passed or is_worse) else None,
        rival=rival,
        comparison=no_worse.comparison,
        margin=margin,
        tries=tries,
        level=level,
    )


def is_of_summaries(system: Evaluation) -> bool:
    """Whether an evaluation has the metrics that every summarizer gets, which a comparison with an LLM reads."""
    return {UNSUPPORTED, COPIED, WORDS, OMITTED} <= set(system.metrics)


def _rows_to_tell(no_worse: NoWorse, their_lead: PairedTest, level: float) -> int | None:
    """About how many rows would show the side of the margin on which the observed loss lies.

    For a loss of just the margin, they are the rows that would show an equal model to be good enough.
    """
    margin = no_worse.margin
    if math.isclose(their_lead.gain, margin):
        tie = no_worse.comparison.model_copy(update={"gain": 0.0})
        return tie.rows_needed(no_worse.level, -margin) if margin else None
    return their_lead.rows_needed(level, margin) if their_lead.gain > margin else no_worse.rows_needed


def _fair_statistics(pair: Pair, gate: GateSettings) -> tuple[Statistics, Statistics] | None:
    """Both systems' statistics in the score that the margin applies to. None if there is no such score.

    References score perfectly against themselves, so against them only what the source shows counts.
    """
    if pair.rival.is_of_references:
        return (pair.doubts() or pair.statistics(UNSUPPORTED)) if is_of_summaries(pair.candidate) else None
    if metric := pair.quality_metric(gate.primary):
        ours, theirs = pair.statistics(metric)
        if ours.signature == theirs.signature:
            return ours, theirs
    return None


def _shortcut_checks(pair: Pair, level: float, seed: int) -> Iterator[AnyCheck]:
    """Yields a check for each way to be doubted less without being truer: writing less, omitting, copying, choosing."""
    our_words, their_words = pair.statistics(WORDS)
    fewer_words = (1 - _LEAST_LENGTH_SHARE) * their_words.score
    yield truer.takes_no_shortcut(our_words, their_words, fewer_words, level, seed)

    omitted = pair.candidate.statistics(OMITTED)[pair.rival.statistics(WORDS).measured & ~pair.seen]
    nothing_omitted = omitted.metric.mean_of([0] * len(omitted.rows), omitted.signature)
    yield truer.takes_no_shortcut(omitted, nothing_omitted, _MOST_OMITTED, level, seed)
    yield truer.takes_no_shortcut(*pair.statistics(COPIED), truer.TOLERATED[COPIED], level, seed)

    if truer.was_chosen_by_its_judge(pair.candidate):
        yield IndependentJudge(passed=False)
