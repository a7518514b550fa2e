"""How a delimited file is written: its separator, and what its quotes mean.

The standard sniffer and clevercsv both fail on a title above the header, and split one column of prose at a semicolon.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.formats.header import (
    HEAD_ROWS,
    Header,
    expected_header,
    is_blank,
    likely_header,
    trimmed,
)
from gistline_core.inference.records import MAX_CELL_CHARACTERS

SEPARATORS = ",\t;|"
QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool = True
    spaced: bool = False
    """A space follows each separator."""

    def rows(self, lines: Iterable[str], strict: bool = True) -> Iterator[list[str]]:
        csv.field_size_limit(MAX_CELL_CHARACTERS)
        return csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.spaced,
            strict=strict,
        )

    def head(self, file: DataFile) -> list[list[str]]:
        rows: list[list[str]] = []
        with suppress(csv.Error):  # The real read reports it, with its line.
            rows.extend(islice(self.rows(file.lines(), strict=False), HEAD_ROWS))
        return rows


def detect(file: DataFile) -> Dialect:
    given, quoted = file.settings.separator, file.settings.quoted
    separators = "\t" if given == "tab" else given or SEPARATORS
    candidates = [Dialect(separator, quoted is not False) for separator in separators]
    dialect = max(candidates, key=lambda candidate: _fit(file, candidate))
    header = Header.find(file, dialect.head(file))
    later_names = trimmed(header.cells)[1:]
    if later_names and all(name.startswith(" ") for name in later_names) and header.cells[0][:1] != " ":
        dialect = replace(dialect, spaced=True)
    if quoted is None and dialect.separator in "\t|" and len(header.names) > 1:
        dialect = replace(dialect, quoted=_quotes_wrap_cells(file, dialect, header))
    return dialect


def _fit(file: DataFile, dialect: Dialect) -> tuple[float, ...]:
    """Best with the expected names, then several columns, even rows, no title, and the right extension."""
    head = replace(dialect, spaced=True).head(file)
    expected = expected_header(file, head)
    start = likely_header(head) if expected is None else expected
    widths = [len(cells) for cells in head[start:] if not is_blank(cells)] or [0]
    as_named = dialect.separator == ("\t" if re.search(r"(?i)\.(tsv|tab)\b", file.name) else ",")
    several = widths[0] > 1
    return expected is not None, several, widths.count(widths[0]) / len(widths) * several, -start, as_named


def _quotes_wrap_cells(file: DataFile, dialect: Dialect, header: Header) -> bool:
    """Spreadsheets and pandas quote the cells of a TSV file. Most corpora do not, and hold stray quotes."""
    width, start = len(header.names), max(header.index, 0)
    kinds: set[str] = set()
    for index, line in enumerate(islice(file.lines(), start, None), start):
        cells = line.rstrip("\r\n").split(dialect.separator)
        if not _fills(cells, width) or (index == header.index and '"' in line):
            return True  # Quotes hold a row's lines together, or wrap even the names.
        kinds.update(_quote_kind(cell) for cell in cells if '"' in cell)
    if not kinds or "inside" in kinds or not _parses(file, dialect, width, start):
        return False
    if "doubled" in kinds:
        return True
    quoted = kinds == {"around a comma"}
    reading = "removed" if quoted else "kept as text"
    file.warn(f"the quotes around some cells were {reading}. If that is wrong, set data.quoted.")
    return quoted


def _quote_kind(cell: str) -> str:
    if QUOTED_CELL.fullmatch(cell):
        return "doubled" if '"' in cell[1:-1] else "around a comma" if "," in cell else "around plain text"
    return "inside" if '"' in cell.strip('"').replace('""', "") else "at one end"


def _parses(file: DataFile, dialect: Dialect, width: int, start: int) -> bool:
    try:
        return all(_fills(cells, width) for cells in dialect.rows(islice(file.lines(), start, None)))
    except csv.Error:
        return False


def _fills(cells: list[str], width: int) -> bool:
    return is_blank(cells) or len(trimmed(cells)) <= width <= len(cells)
