"""CSV, TSV and their relatives: finding a file's dialect, and reading its rows.

The standard sniffer and clevercsv both fail on a title above the header, and split one column of prose at a semicolon.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.formats.header import (
    HEAD_ROWS,
    Header,
    expected_header,
    is_blank,
    likely_header,
    trimmed,
)
from gistline_core.data.readers.formulas import unescaped
from gistline_core.data.readers.origin import LEFT_OUT, WRITTEN_BY
from gistline_core.data.readers.record import EMPTY_ROW, Record
from gistline_core.errors import InputError, line_error
from gistline_core.inference.records import MAX_CELL_CHARACTERS

_OWN_COLUMNS = ({"prediction", "model_version"}, {WRITTEN_BY, LEFT_OUT})  # of `predict`, and of `label`
SEPARATORS = ",\t;|"
QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')
QUOTING_FIX = (
    'Put the cell in double quotes and double the quotes inside it (""). '
    "If quotes are plain text in this file, use --set data.quoted=false."
)


@dataclass(frozen=True)
class Dialect:
    """How a delimited file is written."""

    separator: str
    quoted: bool = True
    """Whether double quotes wrap cells (True) or belong to the text (False)."""
    spaced: bool = False
    """Whether a space follows each separator."""

    def rows(self, lines: Iterable[str], strict: bool = True) -> Iterator[list[str]]:
        """The cells of each row. With `strict`, a misplaced quote raises `csv.Error`."""
        csv.field_size_limit(MAX_CELL_CHARACTERS)
        return csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.spaced,
            strict=strict,
        )

    def head(self, file: DataFile) -> list[list[str]]:
        """The file's first rows, as far as they can be parsed."""
        rows: list[list[str]] = []
        with suppress(csv.Error):  # The real read reports it, with its line.
            rows.extend(islice(self.rows(file.lines(), strict=False), HEAD_ROWS))
        return rows


class _Fit(NamedTuple):
    """How well a separator fits a file. Greater is better, and earlier fields count first."""

    has_expected_names: bool
    has_several_columns: bool
    share_of_even_rows: float
    minus_title_rows: int
    suits_the_extension: bool


def read(file: DataFile) -> Iterator[Record]:
    """The records of a delimited file. A row with too many or too few cells is refused."""
    dialect = _detect_dialect(file)
    file.separator = dialect.separator
    header = Header.find(file, dialect.head(file))
    width = len(header.names)
    rows = _numbered_rows(file, dialect)
    if any(own <= set(header.names) for own in _OWN_COLUMNS):  # gistline wrote the file, and escaped its formulas
        header = replace(header, cells=list(map(unescaped, header.cells)), names=list(map(unescaped, header.names)))
        rows = ((line, list(map(unescaped, cells))) for line, cells in rows)
    yield from header.consume(rows)
    first_row: tuple[int, list[str]] | None = None
    for line, cells in rows:
        if width > 1 and is_blank(cells):
            yield header.record(line, cells) if len(cells) >= width else Record(line, {}, EMPTY_ROW)
            continue
        if (width > 1 and len(cells) < width) or not is_blank(cells[width:]):
            raise _wrong_width(file, line, cells, width, dialect.separator)
        record = header.record(line, cells)
        if not record.left_out and not is_blank(cells):
            # An extra separator is harmless where all rows have it. In some rows, it has shifted their cells.
            first_row = first_row or (line, cells)
            wider_line, wider_cells = max(first_row, (line, cells), key=lambda row: len(row[1]))
            if len(cells) != len(first_row[1]) and len(wider_cells) > len(header.cells):
                raise _wrong_width(file, wider_line, wider_cells, width, dialect.separator)
        yield record


def _wrong_width(file: DataFile, line: int, cells: list[str], width: int, separator: str) -> InputError:
    noun = "cell" if width == 1 else "cells"
    return line_error(
        file.name,
        line,
        f"the header has {width} {noun} (separated by {separator!r}), "
        f"but this row has {len(cells)}: {separator.join(cells)[:60]!r}.\n"
        "Put double quotes around a cell that holds a separator or a line break, add a missing cell, "
        "or remove a line that is not data. If the file has a different separator, set data.separator.",
        f"The header has {width} {noun}, but this row has {len(cells)}.",
    )


def _numbered_rows(file: DataFile, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """The line on which each row starts, and its cells."""
    first_line = 1
    lines_read = 0

    def counted_lines() -> Iterator[str]:
        nonlocal lines_read
        for line in file.lines():
            lines_read += 1
            yield line

    try:
        for cells in dialect.rows(counted_lines()):
            yield first_line, cells
            first_line = lines_read + 1
    except csv.Error as error:
        if "field limit" in str(error):
            problem = f"a cell is longer than the limit of {MAX_CELL_CHARACTERS:,} characters"
            raise file.error(first_line, problem, "Shorten it, or close its opening quote.") from error
        problem = "a cell opens with a quote, but does not end with one"
        raise file.error(first_line, problem, QUOTING_FIX) from error


def _detect_dialect(file: DataFile) -> Dialect:
    """The dialect that fits the file best, among those that `data.separator` and `data.quoted` allow."""
    settings = file.settings
    separators = settings.separator or SEPARATORS
    if separators == "tab":
        separators = "\t"
    candidates = [Dialect(separator, quoted=settings.quoted is not False) for separator in separators]
    dialect = max(candidates, key=lambda candidate: _fit(file, candidate))
    header = Header.find(file, dialect.head(file))
    later_names = trimmed(header.cells)[1:]
    if later_names and all(name.startswith(" ") for name in later_names) and not header.cells[0].startswith(" "):
        dialect = replace(dialect, spaced=True)
    if settings.quoted is None and dialect.separator in "\t|" and len(header.names) > 1:
        dialect = replace(dialect, quoted=_quotes_wrap_cells(file, dialect, header))
    return dialect


def _fit(file: DataFile, dialect: Dialect) -> _Fit:
    head = replace(dialect, spaced=True).head(file)
    expected_index = expected_header(file, head)
    header_index = likely_header(head) if expected_index is None else expected_index
    widths = [len(cells) for cells in head[header_index:] if not is_blank(cells)]
    has_several_columns = bool(widths) and widths[0] > 1
    separator_of_extension = "\t" if re.search(r"(?i)\.(tsv|tab)\b", file.name) else ","
    return _Fit(
        has_expected_names=expected_index is not None,
        has_several_columns=has_several_columns,
        share_of_even_rows=widths.count(widths[0]) / len(widths) if has_several_columns else 0,
        minus_title_rows=-header_index,
        suits_the_extension=dialect.separator == separator_of_extension,
    )


def _quotes_wrap_cells(file: DataFile, dialect: Dialect, header: Header) -> bool:
    """Whether the quotes in a tab- or pipe-separated file stand where a program would have put them.

    Most corpora quote nothing, and hold stray quotes. Spreadsheets and pandas quote each cell that has a quote, and
    may quote each cell with a comma or a semicolon. Databases quote whole columns.
    """
    width = len(header.names)
    start = max(header.index, 0)
    has_doubled_quotes = has_stray_quotes = False
    quoted_columns: set[int] = set()
    bare_columns: set[int] = set()
    quoted_marks = {",", ";"}  # Those that every quoted cell has, and no other cell.
    for index, line in enumerate(islice(file.lines(), start, None), start):
        cells = line.rstrip("\r\n").split(dialect.separator)
        if not _has_width(cells, width) or (index == header.index and '"' in line):
            return True  # Quotes hold a row's lines together, or wrap even the names.
        if index == header.index:
            continue
        for column, cell in enumerate(cells):
            if QUOTED_CELL.fullmatch(cell):
                has_doubled_quotes |= '"' in cell[1:-1]
                quoted_columns.add(column)
                quoted_marks = {mark for mark in quoted_marks if mark in cell}
            elif cell.strip():
                has_stray_quotes |= '"' in cell
                bare_columns.add(column)
                quoted_marks = {mark for mark in quoted_marks if mark not in cell}
    if not quoted_columns or has_stray_quotes:
        return False
    return has_doubled_quotes or bool(quoted_marks) or quoted_columns.isdisjoint(bare_columns)


def _has_width(cells: list[str], width: int) -> bool:
    """Whether a row is blank, or has this many cells but for trailing separators."""
    return is_blank(cells) or len(trimmed(cells)) <= width <= len(cells)


FORMATS = [(read, ".csv", ".tsv", ".tab", ".psv")]
