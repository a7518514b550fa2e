"""The settings of the guard, which withholds doubtful answers."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from gistline_core.config.section import Section


class GuardSettings(Section):
    """The least confidence that an answer needs, or the error rate from which that is chosen."""

    threshold: Annotated[float, Field(ge=0, le=100)] | Literal["off"] | None = None
    """None: as stored with the model. `off` takes a stored guard away."""
    max_error: float | None = Field(default=None, gt=0, lt=1)

    @field_validator("threshold", mode="before")
    @classmethod
    def _off_in_any_spelling(cls, threshold: object) -> object:
        """`off` for `false` or `off` in any case. Refuses `true`, which would otherwise count as 1."""
        if threshold is True:
            raise ValueError("give a number from 0 to 100, or off")
        return "off" if str(threshold).lower() in ("false", "off") else threshold

    @model_validator(mode="after")
    def _only_one(self) -> Self:
        """Refuses both keys together."""
        if self.threshold is not None and self.max_error:
            raise ValueError("max_error chooses the threshold, so set only one of the two")
        return self

    @property
    def is_set(self) -> bool:
        """Whether the user has said anything about the guard."""
        return self.threshold is not None or self.max_error is not None
