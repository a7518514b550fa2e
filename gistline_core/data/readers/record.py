"""Records: rows as their files have them, before any column is chosen."""

import base64
import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from gistline_core.inference.records import plain_name

EMPTY_ROW = "empty row"


class Record(NamedTuple):
    """One row of a file, with its cells by column name."""

    line: int
    """Where it starts in the file, from 1. Formats without lines count rows."""
    cells: dict[str, Any]
    left_out: str | None = None
    """The reason why this is no row of data, such as a title. None for a row of data."""
    file: str | None = None
    """Its file's name, in a table of several files."""


class WrittenFloat(float):
    """A number that remembers its spelling, so that 1.10 does not turn into 1.1."""

    spelling: str

    def __new__(cls, spelling: str) -> Self:
        number = super().__new__(cls, spelling)
        number.spelling = spelling
        return number

    def __str__(self) -> str:
        return self.spelling


def has_columns(names: Iterable[str], expected: Iterable[tuple[str, ...]]) -> bool:
    """Whether the names include one of the expected sets of columns."""
    plain_names = {plain_name(name) for name in names}
    return any(all(plain_name(column) in plain_names for column in columns) for columns in expected)


def jsonable(value: Any) -> Any:
    """The value in types that JSON can hold. NaN becomes None, bytes base64, and any other type its text."""
    if isinstance(value, dict):
        return {str(key): jsonable(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(inner) for inner in value]
    if hasattr(value, "tolist"):  # NumPy's
        return jsonable(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value if isinstance(value, str | int | float | None) else str(value)
