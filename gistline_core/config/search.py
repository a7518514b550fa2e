from collections.abc import Iterator
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from gistline_core.config.section import Section

MOST_TRIALS_BY_TIME = 30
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
    """Of whole numbers, if both ends are."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and with log above 0")
        return self


class SearchSettings(Section):
    """What is chosen on the validation rows."""

    decoding: bool = False
    trials: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    space: dict[str, Range | list[Any]] = Field(default_factory=dict)
    parallel: PositiveInt = 1
    seed: NonNegativeInt = 0

    @field_validator("space", mode="before")
    @classmethod
    def _by_dotted_keys(cls, space: Any) -> Any:
        if not isinstance(space, dict):
            return space
        dotted = dict(_leaves(space))
        for key, values in dotted.items():
            if not key.startswith(_SEARCHABLE):
                raise ValueError(f"{key} cannot be searched; these can: {', '.join(_SEARCHABLE).replace('.,', '.*,')}")
            if not values or not isinstance(values, dict | list | Range):
                raise ValueError(
                    f"give {key} a list of values, or a range such as {{low: 1e-4, high: 1e-2, log: true}}"
                )
        return {key: Range.model_validate(one) if isinstance(one, dict) else one for key, one in dotted.items()}

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        if self.space and not self.most_trials:
            raise ValueError("search.space needs --search N, or search.minutes")
        return self

    @property
    def most_trials(self) -> int:
        return self.trials or (MOST_TRIALS_BY_TIME if self.minutes else 0)


def _leaves(space: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in space.items():
        is_group = isinstance(value, dict) and value and not {"low", "high"} & set(value)
        yield from _leaves(value, f"{prefix}{key}.") if is_group else [(f"{prefix}{key}", value)]
