"""What delimited text and spreadsheets share: rows of cells, one of which is the header."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.record import Record, has_columns

HEAD_ROWS = 50


def is_blank(cells: Sequence[str]) -> bool:
    """Whether no cell has more than whitespace."""
    return not any(cell.strip() for cell in cells)


def trimmed(cells: list[str]) -> list[str]:
    """The cells without the blank ones that trailing separators leave."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def expected_header(file: DataFile, head: list[list[str]]) -> int | None:
    """The index of the first row that has names that the caller can use, or None."""
    return next((index for index, cells in enumerate(head) if has_columns(cells, file.expected)), None)


def likely_header(head: list[list[str]]) -> int:
    """The index of the first row with several cells, as a title has one. Where most rows have one, of the first row."""
    widths = {index: len(trimmed(cells)) for index, cells in enumerate(head) if not is_blank(cells)}
    wide_rows = [index for index, width in widths.items() if width > 1]
    if wide_rows:
        rows_from_there = sum(index >= wide_rows[0] for index in widths)
        if len(wide_rows) > rows_from_there / 2:
            return wide_rows[0]
    return next(iter(widths), 0)


@dataclass(frozen=True)
class Header:
    """The row that names a table's columns."""

    index: int
    """Its place among the rows, or -1 when the names come from the settings."""
    cells: list[str]
    """The row as it is written."""
    names: list[str]
    """A distinct name for each column."""

    @classmethod
    def find(cls, file: DataFile, head: list[list[str]]) -> "Header":
        """The header among a table's first rows, or the one that `data.columns` gives."""
        if file.settings.columns:
            return cls(-1, file.settings.columns, _distinct_names(file.settings.columns))
        index = expected_header(file, head)
        if index is None:
            index = likely_header(head)
        cells = head[index] if head else []
        return cls(index, cells, _distinct_names(trimmed(cells)))

    def consume(self, rows: Iterator[tuple[int, list[str]]]) -> list[Record]:
        """Takes the header and the rows above it from `rows`, and returns the latter as left-out records."""
        above = list(islice(rows, self.index + 1))[: self.index]
        return [Record(line, {}, "above the header") for line, cells in above if not is_blank(cells)]

    def record(self, line: int, cells: list[str]) -> Record:
        """The record for a row's cells, marked as left out if the row repeats the header."""
        width = len(self.names)
        # The header of an appended file may still have its byte-order mark.
        if width > 1 and cells[1:width] == self.cells[1:width] and cells[0].lstrip("\ufeff") == self.cells[0]:
            return Record(line, {}, "repeats the header")
        named = dict.fromkeys(self.names, "") | dict(zip(self.names, cells, strict=False))
        beyond = {f"column {number}": cell for number, cell in enumerate(cells[width:], width + 1) if cell.strip()}
        return Record(line, named | beyond)


def repeats_of(name: str, names: Iterable[str]) -> list[str]:
    """The names of the later columns that the header also calls `name`."""
    return [other for other in names if re.fullmatch(rf"{re.escape(name)} \(column \d+\)", other)]


def _distinct_names(cells: list[str]) -> list[str]:
    """A name for each cell. Blank and repeated ones get their number."""
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = cell if cell.strip() else f"column {number}"
        if name in names:
            name = f"{name} (column {number})"
        names[name] = None
    return list(names)
