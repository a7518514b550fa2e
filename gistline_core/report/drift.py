"""The first screen of a monitoring run's report, and its checks in everyday words."""

from collections.abc import Iterator

from gistline_core.monitoring.drift import Drift, DriftCheck
from gistline_core.monitoring.traffic import FEWEST_ROWS
from gistline_core.report.overview import Overview, Step
from gistline_core.report.result import RunResult
from gistline_core.report.terms import GUARD, version_term

# For each check: its title, and the sentence for when it finds drift.
_CHECKS = {
    "length": (
        "Usual length, in characters",
        "They are usually {observed:,.0f} characters long, where it learnt from texts of {expected:,.0f}.",
    ),
    "wording": (
        "% told apart from the training texts",
        "Their wording is so different that a program spots the new text {observed:.0f} times in 100. "
        "If nothing had changed, that would be 50.",
    ),
    "unknown_tokens": (
        "% with characters that the model cannot read",
        "{observed:.0f}% have characters that it cannot read, up from {expected:.0f}%.",
    ),
    "cut_off": ("% of answers cut off", "{observed:.0f}% of its answers are cut off, up from {expected:.0f}%."),
    "unsupported": (
        "% of answers with a number or name that the text lacks",
        "{observed:.0f}% of its answers have a number or name that the text lacks, up from {expected:.0f}%.",
    ),
    "corrected": (
        "% of answers corrected by users",
        "Users corrected {observed:.0f}% of the newer answers, up from {expected:.0f}%.",
    ),
    "withheld": (
        "% of answers withheld",
        "Its guard withheld {observed:.0f}% of the newer answers, up from {expected:.0f}%.",
    ),
}
_OF_TEXTS = ("length", "wording", "unknown_tokens")  # the other checks are of the answers
_MOST_WITHHELD = 50  # percent
_MOST_FINDINGS = 2  # on the first screen; the table has them all


def check_in_words(check: DriftCheck) -> str:
    """The title of a check, for a table."""
    return _CHECKS[check.name][0]


def drift_overview(result: RunResult, drift: Drift) -> Overview:
    """The first screen of a monitoring run's report."""
    model, count = result.model, result.rows["monitored"]
    if not drift.checks:
        happened = f"The model has received {count:,} different texts, and a check needs {FEWEST_ROWS}."
        step = Step("Nothing for now. Check again when it has received more.")
        return Overview("Too few texts", "neutral", f"It is too early to check {model}", happened, "Not known.", step)

    compared = f"{count:,} recent texts were compared with those that the model learnt from."
    if not drift.detected:
        headline = f"Nothing has changed for {model}"
        error_rate = _error_rate(
            drift, "Not measured here. Nothing suggests that it is wrong more often than in its test."
        )
        if (drift.withheld or 0) > _MOST_WITHHELD:
            step = Step("It answers few texts. Have someone check whether its guard is too strict, or the model poor.")
            return Overview("No drift", "neutral", headline, f"{compared} They are alike.", error_rate, step)
        step = Step("Nothing. Go on using it.")
        return Overview("No drift", "good", headline, f"{compared} They are alike.", error_rate, step)

    found = [_CHECKS[check.name][1].format(**dict(check)) for check in drift.checks if check.detected]
    findings = " ".join(found[:_MOST_FINDINGS])
    error_rate = _error_rate(drift, "Not known for these texts. It may be wrong more often than in its test.")
    step = Step(
        "Have someone check its recent answers. "
        "If they are poor, have right answers written for such texts, and train the model again with those."
    )
    if any(check.detected for check in drift.checks if check.name in _OF_TEXTS):
        headline, happened = f"{model} now gets a different kind of text", f"{compared} {findings}"
    else:
        headline, happened = f"The answers of {model} have got worse", f"{compared} The texts are alike. {findings}"
    return Overview("Drift", "bad", headline, happened, error_rate, step)


def drift_terms(result: RunResult, drift: Drift) -> Iterator[tuple[str, str]]:
    """Yields each term that a monitoring run's report leans on, with its definition."""
    yield from version_term(result.model)
    yield "Drift", "a change in the model's texts or answers since it was trained."
    if drift.withheld is not None:
        yield GUARD
    if drift.answered_by_fallback:
        yield "Fallback", "a large AI model (an LLM) that answers in place of yours."


def _error_rate(drift: Drift, opening: str) -> str:
    """What is known of the model's errors in its traffic, with the shares that were withheld and passed on."""
    return f"{opening} {drift.on_guard}".strip()
