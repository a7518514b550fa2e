"""What a verdict, or a decision on replacing an LLM, comes to in everyday words."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

from gistline_core.promotion.decision import Decision
from gistline_core.promotion.explanation import is_worth_asking, lead_of
from gistline_core.promotion.verdict import (
    AsFaithful,
    BeatsLead,
    Better,
    ChampionIntact,
    Check,
    Comparable,
    EnoughRows,
    FairMeasure,
    Faster,
    Floor,
    GoodEnough,
    IndependentJudge,
    Judged,
    KeepsGuard,
    NewGuard,
    NewModel,
    NoShortcut,
    NotDegenerate,
    NotReplacedByHand,
    NotRolledBack,
    NoWorse,
    PromotionOn,
    Recorded,
    Reviewed,
    SameChampion,
    SameJob,
    SliceHolds,
    Supported,
    Truer,
    Verdict,
)
from gistline_core.report.decision_table import amount
from gistline_core.report.terms import both_scores, plain_rival
from gistline_core.scoring.bootstrap import PairedTest

Kind = Literal[
    "better",
    "good_enough",
    "unchanged",
    "held",
    "waiting",
    "worse",
    "behind",
    "level",
    "small_gain",
    "unproven",
    "refused",
]


class Conclusion(BaseModel):
    """What came of testing a model against another system."""

    kind: Kind
    """`held` passed with promotion off, `unproven` needs more rows, and `refused` failed a check besides the score."""
    finding: str
    """What the test showed. It stays true whatever becomes of the model."""
    remedy: str | None = None
    """What to do, where that is not to train a better model."""

    @property
    def passed(self) -> bool:
        """Whether the model won, or did well enough."""
        return self.kind in ("better", "good_enough")


class _Obstacle(NamedTuple):
    """A failed check in words, where `{rival}` stands for the rival."""

    finding: str
    remedy: str | None = None


_RUN_AGAIN = "Have the test run again."
_BY_HAND = "If you do want this one, have it promoted by hand."
_NO_FAIR_SCORE = _Obstacle("No score compares it fairly with {rival}.", "Have someone read answers of both.")
_OBSTACLES: dict[type[Check], _Obstacle] = {
    NotRolledBack: _Obstacle("It was withdrawn once before.", _BY_HAND),
    NotReplacedByHand: _Obstacle("A person chose another version over it before.", _BY_HAND),
    ChampionIntact: _Obstacle("The files of the version in use are damaged, so the two were not compared.", _BY_HAND),
    SameChampion: _Obstacle("Another version came into use during the test.", _RUN_AGAIN),
    SameJob: _Obstacle("It learnt from other data than {rival}, and may not do its job.", "Give this one a new name."),
    KeepsGuard: _Obstacle("It lacks the guard against wrong answers that {rival} has.", "Give it a guard of its own."),
    Reviewed: _Obstacle("People's review did not show that few enough of its summaries are wrong."),
    AsFaithful: _Obstacle("It says things that are not in the text more often than {rival}."),
    Supported: _Obstacle("It makes up numbers or names clearly more often than your examples do."),
    NotDegenerate: _Obstacle("Too many of its answers are empty, or repeat themselves."),
    Floor: _Obstacle("One of its scores misses the limit that you set."),
    SliceHolds: _Obstacle("On one group of your texts it falls too far behind {rival}."),
    BeatsLead: _Obstacle("Simply copying the first sentences of each text scores better than it does."),
    Judged: _Obstacle("The same judge did not check both it and {rival}.", _RUN_AGAIN),
    Comparable: _NO_FAIR_SCORE,
    FairMeasure: _NO_FAIR_SCORE,
}
"""The checks that hold a model back whatever its score, the gravest first."""
_LEADS: dict[str, tuple[Kind, str]] = {
    "worse": ("worse", "It did clearly worse than {rival}."),
    "behind": ("behind", "It scored lower than {rival}, though that could be chance."),
    "level": ("level", "It did about as well as {rival}: a tie."),
    "ahead": ("unproven", "It scored higher than {rival}, but that could be chance."),
}


def conclusion_of(verdict: Verdict) -> Conclusion:
    """The gate's verdict for a reader who knows no machine learning. It quotes no text from the data."""
    if verdict.first_failed(NewModel):
        return Conclusion(kind="unchanged", finding="The run made the same model again.")

    rival = plain_rival(verdict.rival)
    by_score = _by_score(verdict, rival)
    if verdict.waits:
        return by_score.model_copy(update={"kind": "waiting"})

    obstacle = next((words for check, words in _OBSTACLES.items() if verdict.first_failed(check)), None)
    if obstacle and (obstacle.remedy or by_score.kind != "worse"):
        return Conclusion(kind="refused", finding=obstacle.finding.format(rival=rival), remedy=obstacle.remedy)
    if by_score.passed and verdict.first_failed(PromotionOn):
        return by_score.model_copy(update={"kind": "held"})
    return by_score


def _by_score(verdict: Verdict, rival: str) -> Conclusion:
    """The conclusion from the checks on the gain alone."""
    scores = both_scores(verdict.comparison) if verdict.comparison else ""

    def conclusion(kind: Kind, sentence: str, remedy: str | None = None) -> Conclusion:
        return Conclusion(kind=kind, finding=f"{sentence.format(rival=rival)} {scores}".strip(), remedy=remedy)

    better, truer, no_worse = verdict.first(Better), verdict.first(Truer), verdict.first(NoWorse)
    margin, faster = verdict.first(GoodEnough), verdict.first(Faster)
    is_flattered = verdict.first_failed(NoShortcut) or verdict.first_failed(IndependentJudge)
    if verdict.first(NewGuard):
        return conclusion("good_enough", "It writes the same as {rival}. Only its guard is different.")
    if rows := verdict.first_failed(EnoughRows):
        more = f"Test again on more texts. Any test needs at least {rows.min_rows:,}, and a small lead far more."
        return conclusion("unproven", "There were too few test texts to compare it with {rival}.", more)
    if faster and not faster.passed:
        return conclusion("level", "It is not clearly faster than {rival}.")
    if margin and margin.shown_worse:
        return conclusion(*_LEADS["worse"])
    if margin and is_flattered:
        return conclusion("refused", "It says less than {rival}, or the automatic checks favour it unfairly.")
    if margin and not margin.passed:
        remedy = _more_rows(margin.rows_needed, margin.comparison)
        return conclusion("unproven", "It is not yet shown to be as good as {rival}.", remedy)
    if faster:
        return conclusion("better", "It is clearly faster than {rival}.")
    if margin:
        return conclusion("good_enough", "It is close enough to {rival}, by the margin allowed.")
    if better and better.passed:
        return conclusion("better", "It did clearly better than {rival}.")
    if truer and truer.passed and no_worse and not is_flattered:
        if no_worse.passed:
            return conclusion("better", "The judge finds it clearly truer than {rival}, and it is no worse otherwise.")
        if needed := no_worse.rows_needed:
            remedy = _more_rows(needed, no_worse.comparison)
            return conclusion(
                "unproven", "The judge finds it truer than {rival}, but it may be worse otherwise.", remedy
            )
    if better:
        lead, test = lead_of(better), better.comparison
        if lead == "small_gain":
            required = f"the gain of {better.min_gain:g} that you require"
            return conclusion("small_gain", f"It did better than {{rival}}, but is not shown to reach {required}.")
        remedy = _more_rows(test.rows_needed(better.level, better.min_gain), test) if lead == "ahead" else None
        return conclusion(*_LEADS[lead], remedy)
    if verdict.first_failed(Recorded):
        return conclusion("refused", "It did not pass the test against {rival}.")
    return conclusion("good_enough", "It passed the test.")


def conclusion_on_llm(decision: Decision) -> Conclusion:
    """The decision on replacing an LLM, in the same form. It has `passed` only if the model can replace it."""
    test, llm = decision.comparison, decision.llm.name
    scores = both_scores(test) if test else ""
    if decision.quality == "cannot_tell":
        finding = f"The automatic checks cannot tell whether the model is as good as {llm}."
        return Conclusion(kind="refused", finding=finding, remedy="Have people compare summaries of both.")
    if decision.quality == "too_few_rows":
        finding = f"Too few texts were checked to tell whether the model is as good as {llm}. {scores}"
        return Conclusion(kind="unproven", finding=finding, remedy=_more_rows(decision.rows_needed, test))
    if decision.quality == "worse":
        is_by_score = test is not None and test.gain < -(decision.margin or 0)
        if is_by_score:
            return Conclusion(kind="worse", finding=f"The model did clearly worse than {llm}. {scores}")
        return Conclusion(kind="worse", finding=f"The model failed a check. {decision.reason}")

    finding = f"The model did about as well as {llm}, or better. {scores}"
    if test and test.high < 0:
        finding = f"The model did worse than {llm}, but within the margin that you allow. {scores}"
    if (ours := decision.model.cost_of_1000) is not None and (theirs := decision.llm.cost_of_1000) is not None:
        finding += f" At your prices, 1,000 answers cost {amount(ours)} with it and {amount(theirs)} with {llm}."
    if decision.cheaper is False:
        return Conclusion(kind="level", finding=finding, remedy="A switch would save nothing at these prices.")
    return Conclusion(kind="good_enough", finding=finding)


def _more_rows(needed: int | None, test: PairedTest | None) -> str | None:
    """The remedy for a test that had too few rows. None if it would take too many to ask for."""
    if not (needed and test):
        return "Test again on more texts."
    return f"Test again on about {needed:,} texts, which should settle it." if is_worth_asking(needed, test) else None
