"""A result without the data's texts, for a model whose texts are not to be quoted (`report.text`)."""

from typing import Any

from gistline_core.promotion.explanation import explain
from gistline_core.promotion.verdict import SliceHolds
from gistline_core.report.contents import ReportContents


def unquoted_fields(contents: ReportContents) -> dict[str, Any]:
    """The fields of the contents' `Outcome` that can quote the data, each in a form that does not.

    A slice is called `Value 1`, `Value 2` and so on, as in the report.
    """
    outcome = contents.outcome()
    names = {
        column: {value: f"Value {number}" for number, value in enumerate(groups, 1)}
        for column, groups in outcome.slices.items()
    }
    slices = {
        column: {names[column][value]: scores for value, scores in groups.items()}
        for column, groups in outcome.slices.items()
    }
    checks = [
        check.model_copy(update={"value": names[check.column].get(check.value, "…")})
        if isinstance(check, SliceHolds) and check.column in names  # the built-in slice by length quotes nothing
        else check
        for check in outcome.checks
    ]
    reason = explain(contents.verdict, quote=False) if contents.verdict else None
    return {"reason": reason, "checks": checks, "slices": slices, "warnings": contents.warnings(quote=False)}
