"""CSV, TSV and their relatives."""

import csv
from collections.abc import Iterator

from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.formats.dialect import Dialect, detect
from gistline_core.data.readers.formats.header import Header, is_blank
from gistline_core.data.readers.record import EMPTY_ROW, Record
from gistline_core.inference.records import MAX_CELL_CHARACTERS

QUOTING_FIX = (
    'Put the cell in double quotes and double the quotes inside it (""). '
    "If quotes are plain text in this file, use --set data.quoted=false."
)


def read(file: DataFile) -> Iterator[Record]:
    dialect = detect(file)
    header = Header.find(file, dialect.head(file))
    width = len(header.names)
    rows = _numbered_rows(file, dialect)
    yield from header.split_off(rows)
    first_count, warned = 0, False
    for line, cells in rows:
        too_short = width > 1 and len(cells) < width
        if too_short and is_blank(cells):
            yield Record(line, {}, EMPTY_ROW)
            continue
        first_count = first_count or len(cells)
        if too_short or not is_blank(cells[width:]):
            raise file.error(
                line,
                f"the header has {width} cell{'s' * (width != 1)} (separated by {dialect.separator!r}), "
                f"but this row has {len(cells)}: {dialect.separator.join(cells)[:60]!r}",
                "Put double quotes around a cell that holds a separator or a line break, add a missing cell, "
                "or remove a line that is no data. If the separator is another, set data.separator.",
            )
        if len(cells) > max(first_count, len(header.cells)) and not is_blank(cells) and not warned:
            file.warn(f"line {line} ends in an extra separator. Check that its cells have not shifted.")
            warned = True
        yield header.record(line, cells)


def _numbered_rows(file: DataFile, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    start, lines_read = 1, 0

    def lines() -> Iterator[str]:
        nonlocal lines_read
        for line in file.lines():
            lines_read += 1
            yield line

    try:
        for cells in dialect.rows(lines()):
            yield start, cells
            start = lines_read + 1
    except csv.Error as error:
        if "field limit" in str(error):
            problem = f"a cell is longer than the limit of {MAX_CELL_CHARACTERS:,} characters"
            raise file.error(start, problem, "Shorten it, or close its opening quote.") from error
        problem = "a cell opens with a quote, but does not end with one"
        raise file.error(start, problem, QUOTING_FIX) from error


FORMATS = [(read, ".csv", ".tsv", ".tab", ".psv")]
