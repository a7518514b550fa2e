"""A verdict is a dated list of checks. A check holds its numbers, and `explanation.py` puts them into words."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BaseModel, Field

from gistline_core.scoring.bootstrap import PairedTest


class Check(BaseModel):
    """One condition of a promotion, and whether the candidate met it."""

    name: str
    passed: bool


class Rival(BaseModel):
    """The system that a candidate was compared with."""

    kind: Literal["champion", "incumbent", "untuned", "model"]
    """`model` is the first of two that `models compare` was given."""
    name: str | None = None
    """A champion's `NAME@N`, an incumbent's column, or whatever names the model. None for one that is truly untuned."""


class Comparable(Check):
    """The two systems' scores mean the same. Those of masked-LM models with different vocabularies do not."""

    name: Literal["comparable"] = "comparable"
    metric: str


class EnoughRows(Check):
    """Enough test rows are new to both systems."""

    name: Literal["enough_rows"] = "enough_rows"
    rows: int
    min_rows: int
    rows_left_out: int
    """The test rows that one of the two was trained on."""


class Better(Check):
    """The paired test shows a gain of more than `min_gain` in the gate's metric."""

    name: Literal["better"] = "better"
    comparison: PairedTest
    min_gain: float
    tries: int
    """Which attempt this was, against this champion on about these rows."""
    level: float
    """The significance level for this attempt."""


class Faster(Check):
    """Timed in turns with its rival, the candidate saves more than `min_gain` seconds a row. It stands for `Better`."""

    name: Literal["faster"] = "faster"
    comparison: PairedTest | None = None
    """A paired test whose rows are the rounds of timing. None if the two were not timed in turns."""
    min_gain: float = 0.0


class Truer(Check):
    """The paired test shows a gain in the judge's score. With `NoWorse` and `NoShortcut`, it stands for `Better`."""

    name: Literal["truer"] = "truer"
    comparison: PairedTest
    tries: int
    level: float
    """This test's part of the significance level for this attempt."""
    our_words: float
    their_words: float


class NoWorse(Check):
    """The paired test shows that the candidate loses less than `margin` in the gate's metric (non-inferiority)."""

    name: Literal["no_worse"] = "no_worse"
    comparison: PairedTest
    margin: float
    level: float
    min_rows: int
    """The rows that it takes to rule out a rare loss, if no row shows any. Otherwise 0."""

    @property
    def rows_needed(self) -> int | None:
        """About how many rows would rule out a loss of the margin. None if the observed loss is as large."""
        if self.comparison.gain <= -self.margin:
            return None
        return max(self.min_rows, self.comparison.rows_needed(self.level, -self.margin))


class GoodEnough(Check):
    """The paired test shows that the candidate is within `margin` of a rival that it need not beat."""

    name: Literal["good_enough"] = "good_enough"
    shown_worse: bool
    """Whether the loss is clearly more than the margin. A check that fails without this had too few rows."""
    rows_needed: int | None
    """About how many rows would tell. None if these did, or for a tie where there is no margin."""
    rival: Rival
    comparison: PairedTest
    margin: float
    tries: int
    level: float


class FairMeasure(Check):
    """Some score can show the candidate to be good enough. It is listed only where it fails."""

    name: Literal["fair_measure"] = "fair_measure"


class NoShortcut(Check):
    """The candidate does not clearly say less, or copy much more, either of which would please a judge."""

    name: Literal["no_shortcut"] = "no_shortcut"
    metric: str
    ours: float
    theirs: float
    p_value: float


class IndependentJudge(Check):
    """The judge that scored the candidate's summaries did not choose them. It is listed only where it fails."""

    name: Literal["independent_judge"] = "independent_judge"


class Judged(Check):
    """The judge read the summaries of both systems, and was the same judge in the same precision."""

    name: Literal["judged"] = "judged"
    judge_missing: bool


class AsFaithful(Check):
    """The paired test does not show the candidate to be worse in one metric of faithfulness."""

    name: Literal["as_faithful"] = "as_faithful"
    metric: str
    ours: float
    theirs: float
    p_value: float
    rival_is_flattered: bool = False
    """Whether the judge that gave these scores chose the rival's summaries, and not the candidate's."""


class Supported(Check):
    """A first model's summaries are not clearly more often unsupported than the references are."""

    name: Literal["supported"] = "supported"
    ours: float
    references: float
    p_value: float


class NotDegenerate(Check):
    """Few enough outputs are empty or looping."""

    name: Literal["not_degenerate"] = "not_degenerate"
    share: float
    max_share: float


class Floor(Check):
    """A score reaches its floor, or where less is better stays under its ceiling."""

    name: Literal["floor"] = "floor"
    metric: str
    value: float
    bound: float


class SliceHolds(Check):
    """One slice of the rows loses no more than `max_drop` points against the rival."""

    name: Literal["slice"] = "slice"
    column: str
    value: str
    metric: str
    rows: int
    ours: float
    theirs: float
    max_drop: float


class SlicesCompared(Check):
    """The rival has a score that `gate.max_slice_drop` can be held against. It is a remark, made where that fails."""

    name: Literal["slices_compared"] = "slices_compared"
    metric: str


class BeatsLead(Check):
    """The candidate does not lose to the first sentences of each source.

    As a first model's check it fails only for a clear loss, and as a remark for any.
    """

    name: Literal["beats_lead"] = "beats_lead"
    metric: str
    ours: float
    lead: float


class BeatsIncumbent(Check):
    """The candidate scores at least as well as the incumbent. It is a remark, made where the rival is a champion."""

    name: Literal["beats_incumbent"] = "beats_incumbent"
    column: str | None
    comparison: PairedTest


Relation = Literal["same_data", "other_data", "sample_against_user", "user_against_sample"]
"""How a candidate's data stands to the champion's. The last two say which of them is the built-in sample."""


class SameJob(Check):
    """The candidate can do the champion's job: it has its data, or holds its own on its test rows."""

    name: Literal["same_job"] = "same_job"
    relation: Relation
    comparison: PairedTest | None = None
    """The paired test on the champion's test rows. None if none was needed, or if too few of them could be used."""


class KeepsGuard(Check):
    """The candidate withholds doubtful answers if the champion does, and promises as much as that one."""

    name: Literal["keeps_guard"] = "keeps_guard"
    threshold: float
    max_error: float | None
    """The champion's promise, beside its `threshold`."""


class NewGuard(Check):
    """The candidate is the champion with the guard that the run asked for. It stands for all checks of the scores."""

    name: Literal["new_guard"] = "new_guard"
    threshold: float | None
    """None if the run took the guard away."""
    max_error: float | None


class Reviewed(Check):
    """People's votes show that under `max_error` of the summaries are wrong, and not that the champion is truer."""

    name: Literal["reviewed"] = "reviewed"
    waiting: bool
    """Whether votes are still missing. The check has not passed then, and may yet."""
    votes_needed: int
    max_error: float
    level: float
    most_wrong: int | None
    """How many of the votes may say "wrong". None if they are too few to pass, whatever they say."""
    votes: int = 0
    wrong: int | None = None
    """None until all the votes are in."""
    only_ours_wrong: int = 0
    only_theirs_wrong: int = 0
    """Of the reviewed rows that have a label for the champion too, those that only it got wrong."""
    worse_than: str | None = None
    """The champion's `NAME@N`, if those rows show it to be wrong less often."""


class PromotionOn(Check):
    """The run may promote. It fails under `--no-promote`."""

    name: Literal["promotion_on"] = "promotion_on"


class NewModel(Check):
    """The model is not the champion already."""

    name: Literal["new_model"] = "new_model"
    is_champion: bool


class NotRolledBack(Check):
    """The model was never withdrawn by a rollback."""

    name: Literal["not_rolled_back"] = "not_rolled_back"


class NotReplacedByHand(Check):
    """The model is no former champion over which a person chose the present one."""

    name: Literal["not_replaced_by_hand"] = "not_replaced_by_hand"
    champion: str


class ChampionIntact(Check):
    """The champion's files are whole, so that it could be tested."""

    name: Literal["champion_intact"] = "champion_intact"
    champion: str


class SameChampion(Check):
    """The champion is still the one that the candidate was compared with."""

    name: Literal["same_champion"] = "same_champion"
    champion: str | None


class Recorded(Check):
    """A whole verdict that was stored as a sentence, without separate checks."""

    name: Literal["recorded"] = "recorded"
    reason: str
    comparison: PairedTest | None = None
    rows_left_out: int = 0
    tries: int = 1


AnyCheck = Annotated[
    Comparable
    | EnoughRows
    | Better
    | Faster
    | Truer
    | NoWorse
    | GoodEnough
    | FairMeasure
    | NoShortcut
    | IndependentJudge
    | Judged
    | AsFaithful
    | Supported
    | NotDegenerate
    | Floor
    | SliceHolds
    | SlicesCompared
    | BeatsLead
    | BeatsIncumbent
    | SameJob
    | KeepsGuard
    | NewGuard
    | Reviewed
    | PromotionOn
    | NewModel
    | NotRolledBack
    | NotReplacedByHand
    | ChampionIntact
    | SameChampion
    | Recorded,
    Field(discriminator="name"),
]
Kind = TypeVar("Kind", bound=Check)


class Verdict(BaseModel):
    """Whether a candidate becomes the champion, and the checks that decided it."""

    date: datetime | None = Field(default_factory=lambda: datetime.now(UTC))
    """None for a verdict that was stored without one."""
    rival: Rival
    checks: list[AnyCheck]
    remarks: list[AnyCheck] = []
    """Checks that are worth a mention, but decide nothing."""
    model: str | None = None
    """The candidate as `NAME@N`, once it is registered."""
    test_rows: list[int] = []
    """A sketch of the test rows, by which attempts are counted."""

    @property
    def promoted(self) -> bool:
        """Whether every check passed."""
        return all(check.passed for check in self.checks)

    @property
    def waits(self) -> bool:
        """Whether every check passed but the review, for which votes are still missing."""
        return not self.promoted and self.may_promote

    @property
    def may_promote(self) -> bool:
        """Whether every check passed, or still waits for votes."""
        return all(check.passed or (isinstance(check, Reviewed) and check.waiting) for check in self.checks)

    @property
    def reason(self) -> str:
        """The verdict in a sentence."""
        from gistline_core.promotion.explanation import explain  # imported late, since it imports this module

        return explain(self)

    @property
    def champion(self) -> str | None:
        """The `NAME@N` of the champion that the candidate was compared with. None if the rival was not a champion."""
        return self.rival.name if self.rival.kind == "champion" else None

    @property
    def comparison(self) -> PairedTest | None:
        """The paired test in the gate's metric, or in the score that stands for it. None if none could be made."""
        check = self.first(Better) or self.first(NoWorse) or self.first(Faster) or self.first(GoodEnough)
        decisive = check or self.first(Recorded)
        return decisive.comparison if decisive else None

    @property
    def tries(self) -> int:
        """Which attempt this was, against this rival on about these rows."""
        check = self.first(Better) or self.first(GoodEnough)
        return check.tries if check else 1

    def first(self, kind: type[Kind]) -> Kind | None:
        """The first check of this kind, or None."""
        return next((check for check in self.checks if isinstance(check, kind)), None)

    def first_failed(self, kind: type[Kind]) -> Kind | None:
        """The first check of this kind that failed, or None."""
        return next((check for check in self.checks if isinstance(check, kind) and not check.passed), None)

    def with_check(self, check: AnyCheck) -> Self:
        """A copy with one more check."""
        return self.model_copy(update={"checks": [*self.checks, check]})

    def without(self, *kinds: type[Check]) -> Self:
        """A copy that has no check of these kinds."""
        return self.model_copy(update={"checks": [check for check in self.checks if not isinstance(check, kinds)]})
