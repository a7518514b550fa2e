"""From a table's records to rows. Training, batch prediction and scoring all get their text here."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from gistline_core.config import DataSettings
from gistline_core.data.readers.columns import Column, Columns, ColumnSpec, choose_columns
from gistline_core.data.readers.formats import READERS, extension
from gistline_core.data.readers.printed_lists import as_list, is_printed_list
from gistline_core.data.readers.reading_log import FileUse, ReadingLog
from gistline_core.data.readers.record import Record, texts_in
from gistline_core.data.readers.tables import Table
from gistline_core.errors import InputError

HEAD_RECORDS = 200
MAX_LEADING_EMPTY_ROWS = 100_000


class Row(NamedTuple):
    source: str
    targets: list[str]
    columns: dict[str, Any]
    """All its cells, as the file has them."""
    file: str
    line: int


def read_rows(table: Table, split: str, settings: DataSettings, spec: ColumnSpec, reading: ReadingLog) -> Iterator[Row]:
    """Every row in file order, empty ones too. The columns, and the lines that are no rows, go into the log."""
    name = table.name
    with table.opened(settings, spec.expected(settings), reading.warnings) as (file, records):
        head = _head(records)
        if not any(has_values(record.cells) if spec.roles[1:] else record.cells for record in head):
            return
        if table.aligned_columns:
            chosen: Sequence[Column] = [Column((column,)) for column in table.aligned_columns]
        elif len(spec.roles) == 1 and extension(name) not in READERS and list(head[0].cells) == ["text"]:
            chosen = [Column(("text",))]  # Plain lines have no names to choose from.
        else:
            chosen = choose_columns(Columns(name, head), settings, spec, reading.warnings)
        sources, targets = (chosen[:1], chosen[1:]) if "source" in spec.roles else ([], chosen)
        for column in chosen if settings.printed_lists is None else []:
            if 2 * sum(is_printed_list(column.cell(record)) for record in head) > len(head):
                file.warn(
                    f"{str(column)!r} seems to hold printed lists. To read them as lists, set data.printed_lists=true."
                )
        source, names = "".join(map(str, sources)), list(map(str, targets))
        reading.files.append(FileUse(split=split, name=name, source=source, targets=names, encoding=file.encoding))

        for record in chain(head, records):
            if record.left_out:
                reading.leave_out(record.left_out, name, record.line)
                continue
            references = [text for text in _texts(name, record, targets, settings) if text.strip()]
            yield Row(" ".join(_texts(name, record, sources, settings)), references, record.cells, name, record.line)


def has_values(cells: dict[str, Any]) -> bool:
    return any(cell is not None and str(cell).strip() for cell in cells.values())


def _texts(table: str, record: Record, columns: Sequence[Column], settings: DataSettings) -> Iterator[str]:
    for column in columns:
        try:
            yield from texts_in(as_list(column.cell(record)) if settings.printed_lists else column.cell(record))
        except ValueError as error:
            raise InputError(
                f"{table}, line {record.line}: {str(column)!r} {error}.\nChange it, or choose another column."
            ) from error


def _head(records: Iterator[Record]) -> list[Record]:
    """Enough records to see the columns, even when many empty ones come first."""
    head: list[Record] = []
    for record in islice(records, MAX_LEADING_EMPTY_ROWS):
        head.append(record)
        if len(head) >= HEAD_RECORDS and has_values(record.cells):
            break
    return head
