"""Where a row's targets came from, and the columns that say so."""

from enum import StrEnum

WRITTEN_BY = "written_by"
"""The column that holds `teacher` in a row whose target an LLM or another model wrote."""
TEACHER_SUMMARY = "teacher_summary"
"""The column that holds the teacher's text in a row that also has a person's reference."""
PROMPT_TOKENS, COMPLETION_TOKENS, SECONDS = "prompt_tokens", "completion_tokens", "response_seconds"
"""The columns that hold what the teacher's answer took, where that is known."""


class Origin(StrEnum):
    """Where a row's targets came from."""

    DATA = "data"
    TEACHER = "teacher"
    """An LLM's logs, or a teacher's labels. They serve as references only where people wrote none."""
    CORRECTION = "correction"
    """Often a model's answer with a few words changed, so it is trained on and never serves as a reference."""
