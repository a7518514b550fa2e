"""A row as its file has it, and how its cells become text."""

import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from gistline_core.data.readers.limits import MAX_CELL_CHARACTERS

EMPTY_ROW = "empty row"


class Record(NamedTuple):
    line: int
    """Where it starts in the file, from 1. Formats without lines count rows."""
    cells: dict[str, Any]
    left_out: str | None = None
    """Why this is no row of data: a title, say."""


class WrittenFloat(float):
    """A number that remembers its spelling, so that 1.10 does not turn into 1.1."""

    spelling: str

    def __new__(cls, spelling: str) -> Self:
        number = super().__new__(cls, spelling)
        number.spelling = spelling
        return number

    def __str__(self) -> str:
        return self.spelling


def plain_name(column: str) -> str:
    """A column's name without its case, padding or word separators."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", column).casefold()


def has_columns(names: Iterable[str], expected: Iterable[tuple[str, ...]]) -> bool:
    """Whether the names include one of the expected sets of columns."""
    found = {plain_name(name) for name in names}
    return any(all(plain_name(column) in found for column in columns) for columns in expected)


def texts_in(cell: Any) -> list[str]:
    """One text for each item of a list, and one for any other cell. A ValueError says what else it holds."""
    return [_text(item) for item in cell] if isinstance(cell, list) else [_text(cell)]


def _text(value: Any) -> str:
    if isinstance(value, str):
        if len(value) > MAX_CELL_CHARACTERS:
            raise ValueError(f"has {len(value):,} characters, and the limit is {MAX_CELL_CHARACTERS:,}")
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, bytes):
        try:
            return _text(value.decode())
        except UnicodeDecodeError:
            raise ValueError("holds binary data, not text") from None
    if isinstance(value, dict | list | tuple):
        raise ValueError("holds nested data, not a text or a list of texts")
    return str(value)
