"""The plain answer to "How many of the summaries are wrong?", or the reason why there is none."""

from collections.abc import Sequence
from typing import NamedTuple

from gistline_core.promotion.truer import is_its_judge, was_chosen_by_its_judge
from gistline_core.report.terms import JUDGE
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.judge_trial import WrongShare, wrong_share
from gistline_core.scoring.metrics.faithfulness import FAITHFULNESS, UNSUPPORTED


class Truth(NamedTuple):
    """What is known of a model's false summaries: in words, and as an estimate if the judge can tell."""

    answer: str
    basis: str = ""
    """What the answer rests on, or what to do about it."""
    wrong: WrongShare | None = None
    doubted: int = 0
    """The summaries that the judge doubts."""

    @property
    def text(self) -> str:
        """The answer and its basis."""
        return f"{self.answer} {self.basis}".strip()


def plain_error_rate(candidate: Evaluation, truth: Truth | None, other: tuple[str, Evaluation] | None = None) -> str:
    """How often a model is wrong as far as no person is needed, for a report's first screen.

    `other` is the name and the evaluation of a model that it was only compared with.
    """
    scores = candidate.summary.values
    if truth and (wrong := truth.wrong):
        return (
            f"About {wrong.share:.0%} of its summaries probably say something false (anywhere from {wrong.low:.0%} to "
            f"{wrong.high:.0%}). That is an estimate from {JUDGE}."
        )
    if "accuracy" in scores and "perplexity" in scores:
        return f"It gets {100 - scores['accuracy']:.0f}% of the hidden words wrong."
    if UNSUPPORTED not in scores:
        return "Not known. The scores show how closely its answers match your examples, and not whether they are right."

    ours = _doubted_share(candidate)
    if other and ours is not None and (theirs := _doubted_share(other[1])) is not None:
        return f"Not known exactly: {JUDGE}, doubts {ours:.0%} of its summaries, against {theirs:.0%} for {other[0]}."
    cause = f"{JUDGE}, cannot tell here" if FAITHFULNESS in scores else "no AI judge checked its summaries"
    if not round(scores[UNSUPPORTED]):
        return f"Not known: {cause}."
    return f"Not known: {cause}. At least {scores[UNSUPPORTED]:.0f}% have a number or name that their text lacks."


def _doubted_share(system: Evaluation) -> float | None:
    """The share that the judge doubts, of the summaries that it read. None if it read none, or chose them."""
    doubts = [finding.doubted_by_judge for finding in system.findings if finding and finding.judged]
    return sum(doubts) / len(doubts) if doubts and not was_chosen_by_its_judge(system) else None


def truth_of(candidate: Evaluation, bases: Sequence[str] = ()) -> Truth:
    """What the judge's findings, and its trial on the references, say about the candidate's summaries.

    `bases` names the models that the candidate was tuned from, directly or through one another.
    """
    judged = [finding for finding in candidate.findings if finding and finding.judged]
    if not judged:
        return Truth("No judge read the summaries, so it is not known how many are wrong.", "Read some yourself.")

    judged = [finding for finding in judged if finding.sentences]
    if not judged:
        return Truth("Every summary that the judge read is empty.")

    doubted = sum(finding.doubted_by_judge for finding in judged)
    doubts = f"The judge doubts {doubted:,} of the {len(judged):,} summaries that it read."
    if was_chosen_by_its_judge(candidate):
        return Truth(
            "The judge chose these summaries (generate.rerank), so it cannot tell how many are wrong.",
            f"{doubts} That flatters them, since the errors that it misses are those that it let through. "
            "Read some summaries yourself, or score them with another score.judge.",
        )

    trial = candidate.references.summary.judge_trial if candidate.references else None
    if trial is None:
        return Truth(doubts, "More may be wrong. To estimate how many, run the evaluate pipeline on this model.")

    record = (
        f"it caught {trial.caught} of {trial.planted} errors that were planted in the references, "
        f"and doubted {trial.doubted:,} of {trial.references:,} untouched ones"
    )
    if candidate.has_models_references:
        record += ". Those are model-written and may be wrong themselves"
    is_own_base = any(is_its_judge(base, candidate) for base in bases)
    if is_own_base:
        record += ". Your model's training started from the judge's own model, so the judge misses more of its errors"
    wrong = wrong_share(doubted, len(judged), trial, is_own_base)
    if wrong and candidate.has_models_references:
        # A model learns its teacher's errors, so doubts about the references may be no false alarms at all.
        ceiling = wrong_share(doubted, len(judged), trial.model_copy(update={"doubted": 0}), is_own_base)
        wrong = wrong.model_copy(update={"high": max(wrong.high, ceiling.high)}) if ceiling else None
    if wrong is None:
        return Truth(
            "The judge cannot tell how many of these summaries are wrong.",
            f"It read {len(judged):,} of them. On this data {record}. "
            "So a good score is no reassurance. Read some summaries yourself.",
            doubted=doubted,
        )
    return Truth(
        f"About {wrong.share:.0%} of the summaries probably state something false "
        f"({wrong.low:.0%} to {wrong.high:.0%}).",
        f"{doubts} The estimate adds the errors that the judge misses: on this data {record}.",
        wrong,
        doubted,
    )
