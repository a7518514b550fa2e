"""The first screen of a report: what was decided, how often the model is wrong, and what to do next.

It is written for a reader who knows no machine learning. The model card and MLflow's pages open with it too.
"""

import shlex
from typing import Literal, NamedTuple

from gistline_core.errors import InputError
from gistline_core.registry.labels import LabelSummary
from gistline_core.report.conclusion import Conclusion
from gistline_core.report.digest import Digest
from gistline_core.report.status import Role, Status
from gistline_core.scoring.calibration import calibrate, percent
from gistline_core.scoring.votes import Share

FEWEST_LABELS = 30
"""With fewer labels than this, people's figure is too rough to act on."""
_LOW_ERROR_RATE = 0.1
_IN_USE = ("champion", "chosen_by_hand")
_LLM_RIVALS = ("the LLM", "the incumbent (")  # how `review` names them

_OF_A_TRAINING = {
    "better": "{model} passed its test, and is now in use",
    "good_enough": "{model} passed its test, and is now in use",
    "unchanged": "Nothing new: {model} is in use already",
    "held": "{model} passed its test, but was not put into use",
    "waiting": "{model} is not in use yet: it waits for people's review",
    "worse": "{model} was rejected, because it is worse",
    "behind": "{model} was not put into use, because it scored lower",
    "level": "{model} was not put into use, because it is no better",
    "small_gain": "{model} was not put into use: it is better, but not by enough",
    "unproven": "{model} was not put into use: the test was too small to tell",
    "refused": "{model} was not put into use, because it failed a check",
}
_OF_A_COMPARISON = {
    "better": "{model} is better than {rival}",
    "good_enough": "{model} is good enough beside {rival}",
    "worse": "{model} is worse than {rival}",
    "behind": "{model} scored lower than {rival}",
    "level": "{model} is no better than {rival}",
    "small_gain": "{model} is better than {rival}, but not by enough",
    "unproven": "The test was too small to tell {model} from {rival}",
    "refused": "{model} should not replace {rival}",
}
_BADGES: dict[Role, str] = {
    "champion": "Promoted to champion",
    "chosen_by_hand": "Promoted by hand",
    "replaced": "Former champion",
    "rolled_back": "Rolled back",
    "waiting": "Waiting for review",
    "candidate": "Not promoted",
}


class Step(NamedTuple):
    """What to do next, with the command for it if there is one. That lacks the program's name."""

    text: str
    command: str | None = None
    suggestion: str | None = None
    """How to get a better model, where that is the way on."""


class Overview(NamedTuple):
    """A report's headline, and its answers to the three questions."""

    badge: str
    tone: Literal["good", "bad", "neutral"]
    headline: str
    happened: str
    error_rate: str
    next_step: Step


class _News(NamedTuple):
    """The part of an overview that says what was decided."""

    tone: Literal["good", "bad", "neutral"]
    headline: str
    happened: str
    next_step: Step
    badge: str | None = None
    """What stands in place of the version's role, where that would mislead."""


def overview_of(digest: Digest, status: Status) -> Overview:
    """The first screen for what a run found, given what has become of its model since."""
    conclusion = digest.conclusion
    if conclusion is None:
        badge = "Evaluation"
        news = _on_llm(digest, status) or _of_evaluation(digest)
    elif digest.kind == "comparison":
        badge = f"Compared with {digest.rival}"
        news = _of_comparison(digest, conclusion)
    else:
        role = status.role or _role_after(conclusion)
        badge = "Champion, unchanged" if conclusion.kind == "unchanged" else _BADGES[role]
        news = _since_the_run(digest, conclusion, status, role) or _of_training(digest, conclusion, status, role)
    error_rate = _error_rate(digest, status)
    return Overview(news.badge or badge, news.tone, news.headline, news.happened, error_rate, news.next_step)


def present_role(status: Status) -> str:
    """The version's role in a few words."""
    return _BADGES[status.role or "candidate"]


def _role_after(conclusion: Conclusion) -> Role:
    """The role in which a verdict leaves its model."""
    if conclusion.passed or conclusion.kind == "unchanged":
        return "champion"
    return "waiting" if conclusion.kind == "waiting" else "candidate"


def _since_the_run(digest: Digest, conclusion: Conclusion, status: Status, role: Role) -> _News | None:
    """The news of a version whose role is no longer the one that its run gave it. None if it still is."""
    model, finding = digest.model, conclusion.finding
    if conclusion.kind == "unchanged" or role == _role_after(conclusion):
        return None
    if role == "replaced":
        step = Step("Nothing. Use the version that replaced it.", f"models show {_name_argument(digest)}")
        return _News("neutral", f"{model} is no longer in use: another version replaced it", finding, step)
    if role == "rolled_back":
        step = Step("Do not use it. Stay with the version that is in use now.", f"models show {_name_argument(digest)}")
        return _News("bad", f"{model} was withdrawn from use", f"{finding} A person later rolled it back.", step)

    if role in _IN_USE:
        if on_llm := _on_llm(digest, status):
            happened = f"{on_llm.happened} {model} is now the champion. That does not switch your application."
            return on_llm._replace(happened=happened, badge=None)
        return _of_later_use(digest, conclusion, status, role)
    if conclusion.kind != "waiting":
        return None

    most_wrong = digest.review.most_wrong if digest.review else None
    happened = "It passed the automatic test, but the wait for people's review ended without a promotion."
    if status.people and most_wrong is not None and status.people.wrong.count > most_wrong:
        happened = "It passed the automatic test, but people then found too many of its summaries wrong."
    return _News("bad", f"{model} was not put into use after its review", happened, _without_it(digest))


def _of_later_use(digest: Digest, conclusion: Conclusion, status: Status, role: Role) -> _News:
    """The news of a version that is in use, although its run did not promote it."""
    model, finding, step = digest.model, conclusion.finding, _before_use(digest, status)
    if role == "chosen_by_hand":
        happened = f"{finding} A person later promoted it by hand."
        return _News("neutral", f"{model} is in use, because a person chose it", happened, step)
    if conclusion.kind == "waiting":
        return _News("good", f"{model} passed people's review, and is now in use", finding, step)
    # A later test that it passed would have replaced this digest, so only a rollback leads here.
    headline = f"{model} is in use again, since its successor was withdrawn"
    return _News("neutral", headline, f"{finding} A rollback later brought it back.", step, "Champion again")


def _of_training(digest: Digest, conclusion: Conclusion, status: Status, role: Role) -> _News:
    """The news of a version that stands as its run left it."""
    model, kind = digest.model, conclusion.kind
    headline = _OF_A_TRAINING[kind].format(model=model)
    is_in_use = role in _IN_USE
    would_switch = bool(digest.llm_conclusion and digest.llm_conclusion.passed)
    # What became of a champion matters more than the LLM, and an answer of "switch" must not overrule the gate.
    llm_question_leads = not digest.rival and (is_in_use or not (kind == "waiting" or would_switch))
    if llm_question_leads and (news := _on_llm(digest, status)):
        stored = f" {model} is saved for you to try. Your application has not been switched." if is_in_use else ""
        return news._replace(happened=news.happened + stored)

    happened = f"{conclusion.finding} {digest.llm_answer or ''}".strip()
    if is_in_use:
        return _News("good", headline, happened, _before_use(digest, status))
    if kind == "held":
        step = Step(
            "This run was told not to promote it. If you want it in use, promote it.", f"models promote {model}"
        )
        return _News("neutral", headline, happened, step)
    if kind == "waiting" and digest.review:
        allowed = f"at most {digest.review.most_wrong:,}" if digest.review.most_wrong else "none"
        text = (
            f"Have someone mark {digest.review.votes_needed:,} of its summaries as right or wrong. "
            f"If {allowed} are wrong, it goes into use by itself. Otherwise it stays out."
        )
        return _News("neutral", headline, happened, Step(text, f"review {model}"))
    return _News("bad", headline, happened, _without_it(digest, conclusion.remedy))


def _on_llm(digest: Digest, status: Status) -> _News | None:
    """The news on whether the model can replace an LLM. None where there is none.

    People's blind comparison of the two has the last word.
    """
    if not (digest.llm_answer and (conclusion := digest.llm_conclusion)):
        return None
    llm, finding = digest.llm, conclusion.finding
    headline, badge, stay = digest.llm_answer.removesuffix("."), f"{digest.model} against {llm}", f"Go on using {llm}."
    # A review is of the version's own test rows, which an evaluation's are not.
    is_reviewable = digest.kind == "training"
    compare = f"review {_model_argument(digest)} incumbent" if is_reviewable else None

    if is_reviewable and (won := _won_against_llm(status)):
        finding = f"Shown both without names, people chose the model's summary in {won.count:,} of {won.total:,} votes."
        if won.high < 0.5:
            return _News("bad", f"Keep {llm}: people prefer it", finding, _better_model(digest, stay), badge)
        step = Step(f"Switch from {llm}, if the model's cost and speed suit you.", f"serve {_model_argument(digest)}")
        return _News("good", f"People prefer the model to {llm}", finding, step, badge)

    if conclusion.passed:
        step = Step(f"Have people compare summaries of both. Unless they prefer {llm}, switch to the model.", compare)
        return _News("good", headline, finding, step, badge)
    step = _better_model(digest, stay)
    if conclusion.remedy:
        step = Step(f"{stay} {conclusion.remedy}", compare if conclusion.kind == "refused" else None)
    return _News("bad", headline, finding, step, badge)


def _won_against_llm(status: Status) -> Share | None:
    """The model's share of people's votes against the LLM. None unless they clearly prefer one of the two."""
    shares = (preference.preferred for preference in status.preferences if preference.rival.startswith(_LLM_RIVALS))
    return next((share for share in shares if share and not share.low <= 0.5 <= share.high), None)


def _of_evaluation(digest: Digest) -> _News:
    """The news of a model that was only measured."""
    headline = f"{digest.model} was only tested: nothing was changed"
    step = Step("Before you rely on it for such texts, have someone read a sample of its answers to them.")
    return _News("neutral", headline, digest.score, step)


def _of_comparison(digest: Digest, conclusion: Conclusion) -> _News:
    """The news of two compared models."""
    headline = _OF_A_COMPARISON[conclusion.kind].format(model=digest.model, rival=digest.rival)
    happened = f"{conclusion.finding} Neither was put into or taken out of use."
    if conclusion.passed:
        return _News("good", headline, happened, Step(f"Prefer {digest.model}. If it is not in use, have it promoted."))
    return _News("bad", headline, happened, Step(f"Prefer {digest.rival}. {conclusion.remedy or ''}".strip()))


def _before_use(digest: Digest, status: Status) -> Step:
    """The next step with a version that is in use."""
    if digest.task != "summarize" or not status.version:
        return Step("Before you rely on it, have someone read a sample of its answers.")
    serve = f"serve {_model_argument(digest)}"
    if digest.guard and digest.guard.promise:
        return Step("Use it, and pass the texts that it withholds to a person or a larger AI model.", serve)
    if not (status.people and _are_enough(status.people, digest)):
        text = "Before you rely on it, have someone mark a sample of its summaries as right or wrong."
        return Step(text, f"review {_model_argument(digest)}")
    if status.people.wrong.high <= _LOW_ERROR_RATE:
        return Step("Use it, if you can accept that share of errors.", serve)
    action = (
        "make its guard stricter" if digest.guard else "turn on the guard, a filter that holds back doubtful summaries"
    )
    text = f"Unless you can accept that many errors, {action}."
    try:
        calibrate(status.labelled, _LOW_ERROR_RATE)
    except InputError:
        lack = "To promise an error rate, the guard needs more marked summaries or a better model."
        return Step(f"{text} {lack}", f"review {_model_argument(digest)}")
    return Step(text, f"{serve} --set guard.max_error={_LOW_ERROR_RATE}")


def _are_enough(people: LabelSummary, digest: Digest) -> bool:
    """Whether people have labelled enough summaries for their figure to lead."""
    return people.wrong.total >= min(FEWEST_LABELS, digest.rows)


def _without_it(digest: Digest, remedy: str | None = None) -> Step:
    """The next step after a model was not promoted."""
    stay = "Keep the version that is in use." if digest.rival else "Do not use this model yet."
    return Step(f"{stay} {remedy}") if remedy else _better_model(digest, stay)


def _better_model(digest: Digest, stay: str) -> Step:
    """The step towards a better model, after the sentence on what to `stay` with."""
    if digest.suggestion:
        return Step(stay, suggestion=digest.suggestion)
    return Step(f"{stay} Before training again, have someone read this model's worst answers, to see what goes wrong.")


def _error_rate(digest: Digest, status: Status) -> str:
    """How often the model is wrong. A guard's promise leads, or else people's figure, or else the run's."""
    people, guard = status.people, digest.guard
    is_on_own_rows = digest.kind == "training"
    if guard and (promise := guard.promise) and is_on_own_rows:
        unguarded = f" Without the guard, people found {people.wrong.share:.0%} wrong." if people else ""
        return (
            f"At most {percent(promise.max_error)} of the summaries that its guard lets through are wrong "
            f"({promise.certainty:.0%} certain). It lets about {promise.answered / promise.labels:.0%} through."
            f"{unguarded}"
        )

    if not people:
        text = digest.error_rate
    elif not _are_enough(people, digest):
        read, wrong = people.wrong.total, people.wrong.count
        text = f"{digest.error_rate} People have read only {read:,} so far, and found {wrong:,} wrong."
    elif is_on_own_rows:
        text = f"{_found_by_people(people)} Trust this over any estimate by the judge."
    else:
        text = f"{_found_by_people(people)} That was in an earlier test. In this test: {digest.error_rate}"
    if guard:
        text += f" That is before its guard, a filter that withheld {digest.withheld:,} of {digest.rows:,}."
    return text


def _found_by_people(people: LabelSummary) -> str:
    """People's error rate with its 95% interval, in a sentence."""
    wrong = people.wrong
    return (
        f"People found {wrong.share:.0%} of its summaries wrong: {wrong.count:,} of the {wrong.total:,} that they read "
        f"(so very likely {wrong.low:.0%} to {wrong.high:.0%} of all)."
    )


def _model_argument(digest: Digest) -> str:
    """The model as a command names it."""
    return shlex.quote(digest.model)


def _name_argument(digest: Digest) -> str:
    """The registered name of the model, as a command names it."""
    return shlex.quote(digest.model.partition("@")[0])
