"""Where a row's targets came from, and the columns that say so."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any

WRITTEN_BY = "written_by"
"""The column that holds `teacher` in a row whose target an LLM or another model wrote."""
TEACHER_SUMMARY = "teacher_summary"
"""The column that holds the teacher's text in a row that also has a person's reference."""
PROMPT_TOKENS, COMPLETION_TOKENS, SECONDS = "prompt_tokens", "completion_tokens", "response_seconds"
"""The columns that hold what the teacher's answer took, where that is known."""
LLM_MODEL = "llm_model"
"""The column that names the model in a row from an LLM's logs."""
LEFT_OUT = "left_out"
"""The column that says why a row got no summary from the teacher."""
BOOKKEEPING = (WRITTEN_BY, TEACHER_SUMMARY, PROMPT_TOKENS, COMPLETION_TOKENS, SECONDS, LLM_MODEL)
"""The columns that are never taken for a source or a target unless the user names them."""
_PEOPLE = ("", "person", "human")
"""The cells of `written_by` that stand for people. Both words count, since an unknown one has the column ignored."""


class Origin(StrEnum):
    """Where a row's targets came from."""

    DATA = "data"
    TEACHER = "teacher"
    """An LLM's logs, or a teacher's labels. They serve as references only where people wrote none."""
    CORRECTION = "correction"
    """Often a model's answer with a few words changed, so it is trained on and never serves as a reference."""


def states_origins(writers: Iterable[Any]) -> bool:
    """Whether these cells of `written_by` name nobody but the teacher and people in general.

    Only then does the column tell a model's rows from people's, and not, say, the authors at a school.
    """
    names = {str(writer).strip() for writer in writers}
    return all(name == Origin.TEACHER or name.lower() in _PEOPLE for name in names)


def origin_of(writer: Any) -> Origin:
    """The origin that a cell of `written_by` states."""
    return Origin.TEACHER if str(writer).strip().lower() == Origin.TEACHER else Origin.DATA
