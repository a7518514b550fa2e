"""The settings of the guard, which withholds doubtful answers."""

from pydantic import Field

from gistline_core.config.section import Section


class GuardSettings(Section):
    """The least confidence that an answer needs, or the error rate from which that is chosen."""

    threshold: float | None = Field(default=None, ge=0, le=100)
    max_error: float | None = Field(default=None, gt=0, lt=1)
