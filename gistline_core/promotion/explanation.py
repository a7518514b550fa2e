"""Puts a verdict into words. The terminal, the report, the registry and the notices all show this one sentence."""

from collections.abc import Iterator
from typing import Literal

from gistline_core.data.readers.origin import TEACHER_SUMMARY
from gistline_core.errors import excerpt
from gistline_core.promotion.pair import DOUBTFUL
from gistline_core.promotion.review_clauses import review_and_guard_clauses
from gistline_core.promotion.verdict import (
    AsFaithful,
    BeatsIncumbent,
    BeatsLead,
    Better,
    ChampionIntact,
    Comparable,
    EnoughRows,
    FairMeasure,
    Faster,
    Floor,
    GoodEnough,
    IndependentJudge,
    Judged,
    NewGuard,
    NewModel,
    NoShortcut,
    NotDegenerate,
    NotReplacedByHand,
    NotRolledBack,
    NoWorse,
    PromotionOn,
    Recorded,
    Rival,
    SameChampion,
    SameJob,
    SliceHolds,
    SlicesCompared,
    Supported,
    Truer,
    Verdict,
)
from gistline_core.scoring.bootstrap import PairedTest
from gistline_core.scoring.metrics import direction, figure, label, metric_for
from gistline_core.scoring.metrics.descriptive import COPIED, OMITTED
from gistline_core.scoring.metrics.faithfulness import UNSUPPORTED

_MOST_ROWS_ASKED = 10  # times the present rows; a gain that needs more is too small to be worth showing
_ROWS_ALWAYS_ASKED = 1000  # to settle a margin


def explain(verdict: Verdict, quote: bool = True) -> str:
    """The sentence that gives a verdict's main reason. Without `quote`, it shows no text from the data."""
    if recorded := verdict.first(Recorded):
        return recorded.reason

    if registry_clause := _registry_clause(verdict):
        clauses = [registry_clause]
    else:
        clauses = list(review_and_guard_clauses(verdict))
        if not verdict.first(NewGuard):
            clauses += _gate_clauses(verdict, quote)
        if verdict.first_failed(PromotionOn):
            clauses.insert(0, "promotion is off (--no-promote)")
    clauses += [_incumbent_clause(remark) for remark in verdict.remarks if isinstance(remark, BeatsIncumbent)]
    sentence = "; ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}."


def rival_in_words(rival: Rival) -> str:
    """What a sentence calls the rival, such as `the champion support@2`."""
    match rival.kind:
        case "champion":
            return f"the champion {rival.name}" if rival.name else "the champion"
        case "incumbent":
            return "your LLM" if rival.name == TEACHER_SUMMARY else f"the incumbent ({rival.name})"
        case "untuned":
            return "the starting model" if rival.name else "the untuned model"
        case "model":
            return str(rival.name)


def lead_of(better: Better) -> Literal["worse", "behind", "level", "ahead", "small_gain"]:
    """How a candidate stands that did not pass the paired test. `behind` and `ahead` could both be chance.

    `small_gain` is a clear win that was not shown to reach the required gain.
    """
    test = better.comparison
    if test.high < 0:
        return "worse"
    if test.gain < -test.standard_error:
        return "behind"
    if test.low > 0 and better.min_gain > 0:
        return "small_gain"
    if test.gain > better.min_gain and test.rows_needed(better.level, better.min_gain) <= _MOST_ROWS_ASKED * test.rows:
        return "ahead"
    return "level"


def is_worth_asking(rows_needed: int, test: PairedTest) -> bool:
    """Whether a number of rows is small, or near enough to the test's own, so that a user could be asked for them."""
    return rows_needed <= max(_MOST_ROWS_ASKED * test.rows, _ROWS_ALWAYS_ASKED)


def _registry_clause(verdict: Verdict) -> str:
    """The clause on a registry check that settled the verdict regardless of the scores. Empty if none did."""
    new = verdict.first(NewModel)
    if new and not new.passed:
        return f"this model is the champion already, as {verdict.model}"
    if new and new.is_champion:
        return "it is the champion"
    if verdict.first_failed(NotRolledBack):
        return "this model was rolled back before, so it can only be promoted by hand"
    if replaced := verdict.first_failed(NotReplacedByHand):
        return f"{replaced.champion} was chosen over this model by hand, so it can only be promoted by hand"
    if damaged := verdict.first_failed(ChampionIntact):
        return f"the champion {damaged.champion} is damaged, so the two could not be compared"
    if changed := verdict.first_failed(SameChampion):
        return f"the champion changed to {changed.champion} meanwhile, and the two have not been compared"
    return ""


def _gate_clauses(verdict: Verdict, quote: bool) -> Iterator[str]:
    """Yields the clauses on the gate's own checks, the most important first."""
    rival = rival_in_words(verdict.rival)
    failed_remarks = [remark for remark in verdict.remarks if not remark.passed]
    lead_clauses = [
        f"it loses to simply copying the lead sentences ({remark.ours:.1f} against {remark.lead:.1f})"
        for remark in failed_remarks
        if isinstance(remark, BeatsLead)
    ]
    objections = list(filter(None, [_objection(verdict, rival)]))
    flaw = _flaw_clause(verdict, rival, quote)
    if verdict.first_failed(BeatsLead) and not flaw:
        objections += lead_clauses
        lead_clauses = []

    yield from objections
    if flaw:
        yield flaw
    elif objections and (good_enough := verdict.first(GoodEnough)) and not verdict.first(Faster):
        if good_enough.shown_worse:  # any other outcome would read as if the objection could be outweighed
            yield _margin_clause(good_enough)
    elif objections:
        yield f"otherwise, {_gain_clause(verdict, rival)}" if _has_gained(verdict) else _gain_clause(verdict, rival)
    else:
        yield _gain_clause(verdict, rival)
        if unfaithful := next((remark for remark in failed_remarks if isinstance(remark, AsFaithful)), None):
            yield f"{'but' if _has_gained(verdict) else 'and'} {_faithfulness_clause(unfaithful, rival)}"
    yield from lead_clauses
    for remark in failed_remarks:
        if isinstance(remark, SlicesCompared):
            yield f"gate.max_slice_drop was not applied, since {rival} has no {label(remark.metric)} to compare with"


def _has_gained(verdict: Verdict) -> bool:
    """Whether the clause on the gain is good news, so that an objection stands in contrast to it."""
    return any(check.passed for check in verdict.checks if isinstance(check, Better | Faster | GoodEnough | Truer))


def _gain_clause(verdict: Verdict, rival: str) -> str:
    """The clause on whether the candidate was shown to be better, faster, truer and no worse, or good enough."""
    if verdict.first_failed(FairMeasure):
        return f"no score compares it fairly with {rival}, as that needs a metric of quality and independent references"
    if incomparable := verdict.first_failed(Comparable):
        cause = (
            "had another judge or precision"
            if metric_for(incomparable.metric).needs_judge
            else "has another vocabulary"
        )
        return f"its {label(incomparable.metric)} cannot be compared with that of {rival}, which {cause}"

    rows = verdict.first(EnoughRows)
    better = verdict.first(Better)
    assert rows, "the gate counts the rows of any two systems that it can compare"
    good_enough = verdict.first(GoodEnough)
    if faster := verdict.first(Faster):
        speed = _speed_clause(faster, rows, rival)
        return f"{speed}; {_margin_clause(good_enough)}" if good_enough else speed
    left_out = f", leaving out {rows.rows_left_out:,} test rows seen in training" if rows.rows_left_out else ""
    if good_enough:
        return _margin_clause(good_enough) + left_out
    truer = verdict.first(Truer)
    if truer and truer.passed:
        return f"{_truer_clause(verdict, truer, rival)}{left_out}; {_shape_clause(verdict, truer)}"
    if not better:
        return f"not enough evidence: no test row is new to both models, and at least {rows.min_rows} are needed"

    clause = _paired_test_clause(better, rows, rival, shares_level=truer is not None) + left_out
    if verdict.first_failed(IndependentJudge):
        return f"{clause}; its faithfulness cannot promote it, since the judge that scored its summaries chose them"
    if truer and truer.comparison.gain > 0:
        chance = _short_of_level(truer.comparison.p_value, truer.level, truer.tries)
        return f"{clause}; its lead with the judge could be chance ({_scores(truer.comparison)}, {chance})"
    return clause


def _margin_clause(check: GoodEnough) -> str:
    """The clause that says that the candidate is within the margin, or beyond it, or how many rows would tell."""
    test, rival = check.comparison, rival_in_words(check.rival)
    shares = f"{test.ours:.0f}% against {test.theirs:.0f}% on {test.rows:,} rows"
    scores, rows = _scores(test), "rows"
    if test.metric == DOUBTFUL.name:
        scores, rows = f"doubtful summaries, {shares}", "judged rows (score.judge_rows)"
    elif test.metric == UNSUPPORTED:
        scores = f"by the rules alone, unsupported summaries, {shares}"

    margin = f"a margin of {check.margin:g}"
    if check.passed:
        standing = f"no worse than {rival} within {margin}" if check.margin else f"better than {rival}"
        return f"it is {standing} ({scores}, {_format_p_value(test.p_value)})"
    if check.shown_worse:
        return f"it is worse than {rival}{f' by more than {margin}' if check.margin else ''} ({scores})"

    question = f"is within {margin} of {rival}" if check.margin else f"beats {rival}, as it must without gate.margin"
    clause = f"there are too few rows to tell whether it {question} ({scores})"
    if check.rows_needed and is_worth_asking(check.rows_needed, test):
        return f"{clause}, and about {check.rows_needed:,} {rows} would tell"
    return f"{clause}, and it is so near the limit that even many more may not tell" if check.rows_needed else clause


def _shortcut_clause(check: NoShortcut, rival: str) -> str:
    """The clause on why fewer doubts would not show that the candidate is as good as the references."""
    if check.metric == COPIED:
        shares = f"{check.ours:.0f}% against {check.theirs:.0f}%"
        return f"it copies clearly more than {rival} ({shares}), and the judge favours copying"
    if check.metric == OMITTED:
        return f"it says less than {rival}: of the source's words that the references keep, it omits {check.ours:.0f}%"
    return f"it says less than {rival}: {check.ours:.0f} words against {check.theirs:.0f}"


def _truer_clause(verdict: Verdict, truer: Truer, rival: str) -> str:
    """The clause on a candidate that is clearly ahead with the judge: that it is no worse, or what holds it back."""
    lead = f"{_scores(truer.comparison)}, {_format_p_value(truer.comparison.p_value)}"
    if shortcut := verdict.first_failed(NoShortcut):
        habit = "omitting" if shortcut.metric == OMITTED else "copying"
        return f"the judge prefers it to {rival} ({lead}), but that may come from {habit} clearly more"

    no_worse = verdict.first(NoWorse)
    assert no_worse, "the second route's checks are made together"
    opening = f"it is more faithful than {rival} ({lead})"
    margin, scores = figure(no_worse.margin), _scores(no_worse.comparison)
    if no_worse.passed:
        chance = _format_p_value(no_worse.comparison.p_value)
        return f"{opening}, and no worse within a margin of {margin} ({scores}, {chance})"
    if needed := no_worse.rows_needed:
        rows = f"about {needed:,}" if is_worth_asking(needed, no_worse.comparison) else "far more"
        return f"{opening}, but it would take {rows} rows to rule out a loss of {margin} ({scores})"
    return f"{opening}, but loses more than the allowed {margin} ({scores})"


def _shape_clause(verdict: Verdict, truer: Truer) -> str:
    """The clause on how much each of the two writes, copies and omits, by which to read a gain in faithfulness."""
    shares = {
        check.metric: f"{check.ours:.0f}% against {check.theirs:.0f}%"
        for check in verdict.checks
        if isinstance(check, NoShortcut)
    }
    words = f"{truer.our_words:.1f} words against {truer.their_words:.1f}"
    return f"it writes {words}, copies {shares[COPIED]}, and omits {shares[OMITTED]}"


def _paired_test_clause(better: Better, rows: EnoughRows, rival: str, shares_level: bool) -> str:
    """The clause that gives both scores, and says that the candidate beats the rival or why that was not shown.

    `shares_level` says that the second route took a part of the level.
    """
    test = better.comparison
    scores = f"{label(test.metric)} {figure(test.ours)} against {figure(test.theirs)}"
    on_rows = f"on {test.rows:,} test rows"
    if not rows.passed:
        needed = rows.min_rows
        if lead_of(better) == "ahead":
            needed = max(needed, test.rows_needed(better.level, better.min_gain))
        return f"not enough evidence: {scores} for {rival} {on_rows}, and at least {needed:,} are needed"
    if better.passed:
        return f"it beats {rival}: {scores} {on_rows} ({_format_p_value(test.p_value)})"
    lead = lead_of(better)
    if lead == "worse":
        return f"it is worse than {rival}: {scores} {on_rows}"
    if lead == "behind":
        return f"it is behind {rival}, though that could be chance: {scores} {on_rows}"
    if test.gain <= 0:
        return f"it is no better than {rival}: {scores} {on_rows}"
    if test.gain <= better.min_gain:
        return f"its gain over {rival} is below the required {better.min_gain:g}: {scores} {on_rows}"
    if lead == "small_gain":
        clause = f"not enough evidence: it is better than {rival}, but not clearly by the required {better.min_gain:g}"
        needed = test.rows_needed(better.level, better.min_gain)
        remedy = f", and about {needed:,} rows would tell" if is_worth_asking(needed, test) else ""
        return f"{clause} ({scores} {on_rows}){remedy}"

    chance = _format_p_value(test.p_value)
    if better.tries > 1 or shares_level:
        chance = _short_of_level(test.p_value, better.level, better.tries)
    clause = f"not enough evidence: {scores} for {rival} {on_rows} could be chance ({chance})"
    if lead == "level":
        return f"{clause}, and the two are about level"
    return f"{clause}, and about {test.rows_needed(better.level, better.min_gain):,} rows would tell"


def _speed_clause(faster: Faster, rows: EnoughRows, rival: str) -> str:
    """The clause that gives both timings, and says whether the candidate was shown to be faster."""
    test = faster.comparison
    if not test:
        return f"not enough evidence: it was not timed in turns with {rival}, and a single timing could be noise"
    if not rows.passed:
        return f"not enough evidence: {rows.rows:,} test rows are new to both, and at least {rows.min_rows} are needed"
    timings = f"{test.ours:.3g} against {test.theirs:.3g} seconds a row, in {test.rows} rounds"
    if faster.passed:
        return f"it is faster than {rival}: {timings} ({_format_p_value(test.p_value)})"
    return f"it is not clearly faster than {rival}: {timings}, and a saving of {faster.min_gain:.2g} must be shown"


def _objection(verdict: Verdict, rival: str) -> str | None:
    """The clause on what holds the candidate back whatever its gain: its job, its truth, a shortcut or the judge."""
    if other_job := verdict.first_failed(SameJob):
        return f"{_job_clause(other_job, rival)}, so give it its own --name, or promote it by hand"
    if unfaithful := verdict.first_failed(AsFaithful):
        return _faithfulness_clause(unfaithful, rival)
    if invents := verdict.first_failed(Supported):
        return (
            f"{invents.ours:.0f}% of its summaries have a number or name that the source lacks, against "
            f"{invents.references:.0f}% of the references ({_format_p_value(invents.p_value)})"
        )
    if verdict.first(GoodEnough):  # the route for a truer model has its own words for these
        if shortcut := verdict.first_failed(NoShortcut):
            return _shortcut_clause(shortcut, rival)
        if verdict.first_failed(IndependentJudge):
            return "the judge that scored its summaries chose them, so another score.judge must compare the two"
    if unjudged := verdict.first_failed(Judged):
        if unjudged.judge_missing:
            return f"the judge is missing, so {rival} stays until a run has it, or sets score.judge=off"
        return f"it and {rival} were judged by different judges or precisions, so run again with --no-cache"
    return None


def _job_clause(check: SameJob, rival: str) -> str:
    """The clause on why the candidate was not shown to do the champion's job."""
    if check.relation == "sample_against_user":
        return f"it learnt from the built-in sample, and {rival} from your data"
    if test := check.comparison:
        return f"it learnt from other data than {rival}, and is worse on that one's test rows ({_scores(test)})"
    return f"it learnt from other data than {rival}, and too few of that one's test rows are left to compare them"


def _incumbent_clause(remark: BeatsIncumbent) -> str:
    """The clause on how the candidate stands against the incumbent."""
    incumbent = rival_in_words(Rival(kind="incumbent", name=remark.column))
    standing = "is behind"
    if remark.passed:
        standing = "is ahead of" if remark.comparison.gain else "is level with"
    return f"it {standing} {incumbent}: {_scores(remark.comparison)}"


def _scores(test: PairedTest) -> str:
    """Both scores of a paired test and its size, such as `ROUGE-L 31.0 against 35.2 on 200 rows`."""
    return f"{label(test.metric)} {figure(test.ours)} against {figure(test.theirs)} on {test.rows:,} rows"


def _faithfulness_clause(check: AsFaithful, rival: str) -> str:
    """The clause that says that the candidate is less faithful than the rival, with both scores and the p-value."""
    if metric_for(check.metric).needs_judge:
        evidence = f"the judge gives it {check.ours:.1f} against {check.theirs:.1f}"
    else:
        evidence = (
            f"{check.ours:.0f}% of its summaries have a number or name that the source lacks, "
            f"against {check.theirs:.0f}%"
        )
    clause = f"it is less faithful than {rival}: {evidence} ({_format_p_value(check.p_value)})"
    if check.rival_is_flattered:
        clause += ", though that judge chose the other's summaries, so another score.judge would be fairer"
    return clause


def _flaw_clause(verdict: Verdict, rival: str, quote: bool) -> str | None:
    """The clause on degenerate outputs, a missed floor or a worse slice. None if there is no such flaw."""
    if degenerate := verdict.first_failed(NotDegenerate):
        return f"its outputs are degenerate: {degenerate.share:.0%} are empty or looping"
    if floor := verdict.first_failed(Floor):
        missed = "misses the required" if direction(floor.metric) > 0 else "is over the allowed"
        return f"its {label(floor.metric)} of {figure(floor.value)} {missed} {floor.bound:g}"
    if worse := verdict.first_failed(SliceHolds):
        value = excerpt(worse.value) if quote else "…"
        return (
            f"it is worse than {rival} where {worse.column} is {value}: {label(worse.metric)} {worse.ours:.1f} against "
            f"{worse.theirs:.1f} on {worse.rows:,} rows, beyond the allowed {worse.max_drop:g}"
        )
    return None


def _short_of_level(p_value: float, level: float, tries: int) -> str:
    """A p-value beside the level that it missed, for a level that is not simply `gate.level`."""
    attempt = f"try {tries} on these rows" if tries > 1 else "the gate"
    return f"p = {p_value:.2g}, where {attempt} needs p < {level:.2g}"


def _format_p_value(p_value: float) -> str:
    """A p-value as text, such as `p = 0.03` or `p < 0.01`."""
    return "p < 0.01" if p_value < 0.01 else f"p = {p_value:.2g}"
