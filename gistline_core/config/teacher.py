"""The settings of the teacher, which writes summaries for the rows that have none."""

from pydantic import Field, NonNegativeInt

from gistline_core.config.section import Section


class TeacherSettings(Section):
    """Who the teacher is, and how much it may be asked."""

    name: str | None = Field(default=None, min_length=1)
    """The base URL of an OpenAI-compatible endpoint, or any model."""
    model: str | None = Field(default=None, min_length=1)
    """The name of the endpoint's model."""
    max_requests: NonNegativeInt | None = None
