"""Answers whether a model can replace the LLM that does its job today: is it good enough, and is it cheaper?

The answer is advice to a person. It promotes nothing, and blocks nothing.
"""

from typing import Literal

from pydantic import BaseModel

from gistline_core.config import GateSettings, Parameters
from gistline_core.data.readers.origin import TEACHER_SUMMARY
from gistline_core.promotion.explanation import explain, rival_in_words
from gistline_core.promotion.gate import decide
from gistline_core.promotion.good_enough import is_of_summaries
from gistline_core.promotion.pair import Pair
from gistline_core.promotion.side_by_side import LlmSide, ModelSide, llm_side, model_side
from gistline_core.promotion.verdict import (
    EnoughRows,
    FairMeasure,
    GoodEnough,
    IndependentJudge,
    Judged,
    NoShortcut,
    Rival,
    Verdict,
)
from gistline_core.scoring.baselines import has_teachers_text
from gistline_core.scoring.bootstrap import PairedTest
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.judge_trial import FEWEST_PLANTED, LEAST_CAUGHT_SHARE
from gistline_core.scoring.metrics.descriptive import COPIED
from gistline_core.scoring.metrics.faithfulness import UNSUPPORTED

Quality = Literal["good_enough", "worse", "too_few_rows", "cannot_tell"]

_MARGIN_SHARE = 0.05  # of the LLM's score against people's references, unless the user sets a margin
_MOST_DOUBTFUL = 50  # percent of the LLM's summaries; nearer to the ceiling, a far worse model would tie


class Decision(BaseModel):
    """Whether a model can replace an LLM, why, and the two side by side."""

    answer: str
    reason: str
    quality: Quality
    """`cannot_tell` means that the judge's doubts are no fair measure here."""
    cheaper: bool | None
    """None unless both costs are known."""
    margin: float | None = None
    comparison: PairedTest | None = None
    rows_needed: int | None = None
    model: ModelSide
    llm: LlmSide


def decision_on(candidate: Evaluation, parameters: Parameters, gates_verdict: Verdict | None = None) -> Decision | None:
    """The decision on a summarizer, whose evaluation holds its baselines and references.

    None if no LLM answered any of the rows that are new to the model.
    """
    llm = _llm_evaluation(candidate)
    if llm is None or not is_of_summaries(candidate):
        return None
    pair = Pair(candidate, llm)
    if not (llm.statistics(UNSUPPORTED).measured & ~pair.seen).any():
        return None
    rival = Rival(kind="incumbent", name=llm.summary.method.get("column", TEACHER_SUMMARY))
    gate = parameters.gate.model_copy(update={"margin": _margin(pair, parameters.gate)})
    tries = gates_verdict.tries if gates_verdict and gates_verdict.rival == rival else 1
    verdict = decide(pair, rival, gate, None, parameters.score.seed, parameters.score.slices, tries)

    # Beside a teacher's texts, the tokens and the seconds are the teacher's, and not another incumbent's.
    is_teacher = rival.name == TEACHER_SUMMARY or llm.is_of_references
    usage = [cells for cells in candidate.columns if is_teacher or not has_teachers_text(cells)]
    name = rival_in_words(rival)
    ours, theirs = model_side(pair, parameters.cost), llm_side(name, pair, usage, parameters.cost)
    cheaper = None
    if ours.cost_of_1000 is not None and theirs.cost_of_1000 is not None:
        cheaper = ours.cost_of_1000 < theirs.cost_of_1000

    quality, reason = _quality(verdict), explain(verdict, quote=False)
    if llm.is_of_references and (blindness := _judges_blindness(quality, candidate, theirs, name)):
        quality, reason = "cannot_tell", f"{blindness} Read some summaries of both."
    check = verdict.first(GoodEnough)
    return Decision(
        answer=_answer(quality, cheaper, name, by_judge=llm.is_of_references),
        reason=reason,
        quality=quality,
        cheaper=cheaper,
        margin=check.margin if check else None,
        comparison=check.comparison if check else None,
        rows_needed=check.rows_needed if check and quality == "too_few_rows" else None,
        model=ours,
        llm=theirs,
    )


def _llm_evaluation(candidate: Evaluation) -> Evaluation | None:
    """The evaluation of the LLM's outputs: the incumbent, or else the references if a teacher wrote them all."""
    if incumbent := candidate.baselines.get("incumbent"):
        return incumbent
    return candidate.references if candidate.teacher_rows == candidate.summary.rows else None


def _margin(pair: Pair, gate: GateSettings) -> float | None:
    """The margin for the decision. None leaves it to the gate, which has its own for doubtful summaries."""
    metric = pair.quality_metric(gate.primary)
    if gate.margin is not None or metric is None:
        return gate.margin
    if gate.incumbent:  # it has to be beaten at the gate, and the two answers must agree
        return 0.0
    _, theirs = pair.statistics(metric)
    return float(f"{_MARGIN_SHARE * abs(theirs.score):.2g}")


def _quality(verdict: Verdict) -> Quality:
    """What a verdict against the LLM shows of the model. The gravest of its failed checks decides."""
    found: set[Quality] = set()
    for check in verdict.checks:
        if check.passed:
            continue
        match check:
            case EnoughRows() | GoodEnough(shown_worse=False):
                found.add("too_few_rows")
            case FairMeasure() | Judged() | IndependentJudge():
                found.add("cannot_tell")
            case NoShortcut() if check.metric == COPIED:
                found.add("cannot_tell")
            case _:
                found.add("worse")
    gravest_first: list[Quality] = ["worse", "cannot_tell", "too_few_rows"]
    return next((quality for quality in gravest_first if quality in found), "good_enough")


def _judges_blindness(quality: Quality, candidate: Evaluation, llm: LlmSide, name: str) -> str | None:
    """The sentence on why equal doubts would not show the two to be equally true. None if they would."""
    if quality == "worse":
        return None
    if llm.doubtful is None:
        return f"No judge read the summaries of both the model and {name}, and the rules alone miss most errors."
    if llm.doubtful > _MOST_DOUBTFUL:
        return (
            f"The judge or the rules doubt {llm.doubtful:.0f}% of the summaries of {name} itself, "
            "so a much worse model would fare about as well."
        )
    trial = candidate.references.summary.judge_trial if candidate.references else None
    if trial and trial.caught < LEAST_CAUGHT_SHARE * trial.planted:
        return f"The judge caught only {trial.caught} of {trial.planted} planted errors, so it would miss the model's."
    if trial and trial.planted < FEWEST_PLANTED and quality == "good_enough":
        return (
            f"The judge doubts the model about as often as {name}, or less, "
            "but too few errors could be planted to show that the judge sees any."
        )
    return None


def _answer(quality: Quality, cheaper: bool | None, name: str, by_judge: bool) -> str:
    """The decision in a few words. `by_judge` says that the quality rests on the judge, with no person's reference."""
    if quality == "worse":
        return f"Keep {name}."
    if quality != "good_enough":
        return f"Keep {name} for now."
    if cheaper is False:
        return f"Keep {name}: the model is good enough, but no cheaper."
    subject = "As far as the judge can tell, the model" if by_judge else "The model"
    price = ", and cheaper." if cheaper else ". Whether it is cheaper is not known."
    return f"{subject} is good enough to replace {name}{price}"
