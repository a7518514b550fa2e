"""The first screen of a monitoring run's report, and its checks in everyday words."""

from gistline_core.monitoring.drift import Drift, DriftCheck
from gistline_core.monitoring.traffic import FEWEST_ROWS
from gistline_core.report.overview import Overview, Step
from gistline_core.report.result import RunResult

# For each check: its title, and the sentence for when it finds drift.
_CHECKS = {
    "length": (
        "Usual length, in characters",
        "They are usually {observed:,.0f} characters long, where it learnt from texts of {expected:,.0f}.",
    ),
    "wording": (
        "% told apart from the training texts",
        "They are worded differently: a program tells them from its training texts {observed:.0f} times in 100, "
        "where guessing would get 50 right.",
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
_MOST_FINDINGS = 2  # on the first screen; the table has them all


def check_in_words(check: DriftCheck) -> str:
    """The title of a check, for a table."""
    return _CHECKS[check.name][0]


def drift_overview(result: RunResult, drift: Drift) -> Overview:
    """The first screen of a monitoring run's report."""
    model, count = result.model, result.rows["monitored"]
    if not drift.checks:
        happened = f"It has had {count:,} different texts, and a check needs {FEWEST_ROWS}."
        step = Step("Nothing for now. Check again when it has had more.")
        return Overview("Too few texts", "neutral", f"It is too early to check {model}", happened, "Not known.", step)

    compared = f"{count:,} texts that the model now gets were compared with those that it learnt from."
    if not drift.detected:
        headline = f"Nothing has changed for {model}"
        error_rate = _error_rate(
            drift, "Not measured here. Nothing suggests that it is wrong more often than in its test."
        )
        step = Step("Nothing. Go on using it.")
        return Overview("No drift", "good", headline, f"{compared} They are alike.", error_rate, step)

    found = [_CHECKS[check.name][1].format(**dict(check)) for check in drift.checks if check.detected]
    happened = " ".join([compared, *found[:_MOST_FINDINGS]])
    error_rate = _error_rate(drift, "Not known for these texts. It may be wrong more often than in its test.")
    step = Step(
        "Have someone check its answers to the new texts. "
        "If they are poor, have right answers written for such texts, and train the model again with those."
    )
    return Overview("Drift", "bad", f"The texts that {model} gets have changed", happened, error_rate, step)


def _error_rate(drift: Drift, opening: str) -> str:
    """What is known of the model's errors in its traffic, with the shares that were withheld and passed on."""
    if drift.withheld is None:
        return opening
    passed_on = f", and the fallback LLM answered {drift.passed_on:.0f}%" if drift.passed_on else ""
    return f"{opening} Its guard withheld the answers to {drift.withheld:.0f}% of the texts as doubtful{passed_on}."
