import difflib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A group of settings: immutable, and an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
        validate_default=True,
    )


def unknown_key(key: str, valid: Iterable[str]) -> str:
    valid = list(valid)
    containing = [name for name in valid if key in name]
    if nearest := difflib.get_close_matches(key, valid, n=1) or containing:
        return f"unknown key. Did you mean {nearest[0]}?"
    return f"unknown key. The keys here are {', '.join(valid)}."


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys, with their values."""
    for key, value in settings.items():
        yield from flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else [(prefix + key, value)]
