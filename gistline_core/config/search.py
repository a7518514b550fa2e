"""The settings for choices on the validation rows."""

from collections.abc import Iterator
from typing import Any, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from gistline_core.config.section import Section

MOST_TRIALS_BY_TIME = 30
"""The limit on the trials of a search that is given only a time budget."""
_SEARCHABLE = (
    "train.",
    "generate.",
    "model.name",
    "model.dropout",
    "model.prefix",
    "model.max_source_length",
    "model.max_target_length",
)


class Range(Section):
    """A range of values to search. It holds only whole numbers if both its ends are whole."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        """Refuses ends that are not in ascending order, and a logarithmic range that is not above 0."""
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high. With log: true, low must also be above 0")
        return self


class SearchSettings(Section):
    """What is chosen on the validation rows."""

    decoding: bool = True
    trials: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    space: dict[str, Range | list[Any]] = Field(default_factory=dict)
    parallel: PositiveInt = 1
    seed: NonNegativeInt = 0

    @field_validator("space", mode="before")
    @classmethod
    def _by_dotted_keys(cls, space: Any) -> Any:
        """The search space as a flat mapping from dotted keys to a list or a `Range`.

        A key that cannot be searched is refused, and so is one without values.
        """
        if not isinstance(space, dict):
            return space

        dotted = dict(_leaves(space))
        for key, values in dotted.items():
            if not key.startswith(_SEARCHABLE):
                searchable = (f"{start}*" if start.endswith(".") else start for start in _SEARCHABLE)
                raise ValueError(f"{key} cannot be searched. These keys can: {', '.join(searchable)}")
            if not values or not isinstance(values, dict | list | Range):
                raise ValueError(
                    f"give {key} a list of values, or a range such as {{low: 1e-4, high: 1e-2, log: true}}"
                )
        return {
            key: Range.model_validate(values) if isinstance(values, dict) else values for key, values in dotted.items()
        }

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        """Refuses a search space that comes with neither a number of trials nor a time budget."""
        if self.space and not self.most_trials:
            raise ValueError("search.space needs --search N, or search.minutes")
        return self

    @property
    def most_trials(self) -> int:
        """The largest number of trials that the search may run. It is 0 if there is no search."""
        if self.trials:
            return self.trials
        return MOST_TRIALS_BY_TIME if self.minutes else 0


def _leaves(space: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each dotted key of a nested search space with its values. A mapping with `low` or `high` is a value."""
    for key, value in space.items():
        is_group = isinstance(value, dict) and value and not {"low", "high"} & set(value)
        if is_group:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
