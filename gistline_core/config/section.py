"""The base class of every group of settings, and helpers for their keys."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """An immutable group of settings, in which an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
        validate_default=True,
    )


def unknown_key(key: str, valid: Iterable[str]) -> str:
    """The error message for an unknown key. It suggests the nearest valid key, or else lists them all."""
    valid = list(valid)
    containing = [name for name in valid if key in name]
    nearest = difflib.get_close_matches(key, valid, n=1) or containing
    if nearest:
        return f"unknown key. Did you mean {nearest[0]}?"
    return f"unknown key. The keys here are {', '.join(valid)}."


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields the dotted key and the value of each setting in nested mappings."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
