"""What delimited text and spreadsheets share: rows of cells, one of which is the header."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.record import Record, has_columns
from gistline_core.inference.records import plain_name

HEAD_ROWS = 50


def is_blank(cells: Sequence[str]) -> bool:
    return not any(cell.strip() for cell in cells)


def trimmed(cells: list[str]) -> list[str]:
    """Without the blank cells that trailing separators leave."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def expected_header(file: DataFile, head: list[list[str]]) -> int | None:
    """The index of the first row that has the names that the caller hopes for."""
    return next((index for index, cells in enumerate(head) if has_columns(cells, file.expected)), None)


def likely_header(head: list[list[str]]) -> int:
    """The index of the first row with several cells, unless most rows have one. A title has one."""
    widths = {index: len(trimmed(cells)) for index, cells in enumerate(head) if not is_blank(cells)}
    wide = [index for index, width in widths.items() if width > 1]
    if wide and 2 * len(wide) > sum(index >= wide[0] for index in widths):
        return wide[0]
    return next(iter(widths), 0)


@dataclass(frozen=True)
class Header:
    index: int
    """Its place among the rows, or -1 when the names come from the settings."""
    cells: list[str]
    names: list[str]

    @classmethod
    def find(cls, file: DataFile, head: list[list[str]]) -> "Header":
        if file.settings.columns:
            return cls(-1, file.settings.columns, _distinct_names(file, file.settings.columns))
        index = expected_header(file, head)
        if index is None:
            index = likely_header(head)
        cells = head[index] if head else []
        return cls(index, cells, _distinct_names(file, trimmed(cells)))

    def split_off(self, rows: Iterator[tuple[int, list[str]]]) -> list[Record]:
        """Consumes the rows up to the header, and accounts for those above it."""
        above = [next(rows, (0, [])) for _ in range(self.index + 1)][:-1]
        return [Record(line, {}, "above the header") for line, cells in above if not is_blank(cells)]

    def record(self, line: int, cells: list[str]) -> Record:
        width = len(self.names)
        if width > 1 and cells[1:width] == self.cells[1:width] and cells[0].lstrip("\ufeff") == self.cells[0]:
            return Record(line, {}, "repeats the header")
        named = dict.fromkeys(self.names, "") | dict(zip(self.names, cells, strict=False))
        beyond = {f"column {n}": cell for n, cell in enumerate(cells[width:], width + 1) if cell.strip()}
        return Record(line, named | beyond)


def _distinct_names(file: DataFile, cells: list[str]) -> list[str]:
    wanted = {plain_name(name) for names in file.expected for name in names}
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = cell if cell.strip() else f"column {number}"
        if name in names and plain_name(name) in wanted:
            raise file.error(None, f"two columns are named {name!r}", "Rename or remove one of them.")
        names[f"{name} (column {number})" if name in names else name] = None
    return list(names)
