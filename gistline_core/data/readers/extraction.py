"""From a table's records to rows. Training, batch prediction and scoring all get their text here."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from gistline_core.config import DataSettings
from gistline_core.data.preprocessing import map_cells, preprocessor
from gistline_core.data.readers.columns import Choice, Columns, ColumnSpec, choose_columns
from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.formats import READERS, extension
from gistline_core.data.readers.nested import CHAT_COLUMNS, chat_column, exchanges, items, shared_list
from gistline_core.data.readers.printed_lists import is_printed_list, with_lists
from gistline_core.data.readers.reading_log import FileUse, ReadingLog
from gistline_core.data.readers.record import Record
from gistline_core.data.readers.tables import Table
from gistline_core.errors import InputError
from gistline_core.inference.records import Inputs, texts_at

HEAD_RECORDS = 200
MAX_LEADING_EMPTY_ROWS = 100_000


class Row(NamedTuple):
    source: str
    targets: list[str]
    columns: dict[str, Any]
    """All its cells, as the file has them but for `data.preprocess`."""
    file: str
    line: int
    target_columns: Sequence[str] = ()


def read_rows(table: Table, split: str, settings: DataSettings, spec: ColumnSpec, reading: ReadingLog) -> Iterator[Row]:
    """Every row in file order, empty ones too. The columns, and the lines that are no rows, go into the log."""
    rows = _rows(table, split, settings, spec, reading)
    if not settings.preprocess:
        return rows
    function = preprocessor(settings.preprocess)
    changed = ("source", "targets", "columns")
    return (row._replace(**{part: map_cells(function, getattr(row, part)) for part in changed}) for row in rows)


def _rows(table: Table, split: str, settings: DataSettings, spec: ColumnSpec, reading: ReadingLog) -> Iterator[Row]:
    name = table.name
    with table.opened(settings, spec.expected(settings), reading.warnings) as (file, records):
        head = _head(records)
        if not any(has_values(record.cells) if spec.roles[1:] else record.cells for record in head):
            return
        choice, found = _choose(file, name, head, chain(head, records), spec)
        inputs = Inputs(columns=choice.sources, template=_template(settings, choice)) if choice.sources else None
        use = FileUse(
            split=split, name=name, source=" + ".join(choice.sources), targets=choice.targets, encoding=file.encoding
        )
        reading.files.append(use)
        reading.inputs = reading.inputs or inputs
        for record in found:
            if record.left_out:
                reading.leave_out(record.left_out, name, record.line)
                continue
            try:
                cells = (
                    with_lists(record.cells, [*choice.sources, *choice.targets])
                    if settings.printed_lists
                    else record.cells
                )
                targets = [text for column in choice.targets for text in texts_at(cells, column) if text.strip()]
                source = inputs.source(cells) if inputs else ""
            except ValueError as error:
                raise InputError(
                    f"{name}, line {record.line}: {error}.\nChange it, or choose another column."
                ) from error
            yield Row(source, targets, record.cells, name, record.line, choice.targets)


def _choose(
    file: DataFile, name: str, head: list[Record], records: Iterator[Record], spec: ColumnSpec
) -> tuple[Choice, Iterator[Record]]:
    """The columns, and the records as they must be for those."""
    settings, columns, own = file.settings, Columns(name, head), file.own_columns
    if own and (len(own) > 1 or not spec.has_targets) and not settings.template:
        count = max(1, len(settings.sources))
        return Choice(list(own[:count]), list(own[count:]) if spec.has_targets else []), records
    if (
        len(spec.roles) == 1
        and extension(name) not in READERS
        and list(columns.cells) == ["text"]
        and not settings.sources[1:]
    ):
        return Choice(
            *((["text"], []) if "source" in spec.roles else ([], ["text"]))
        ), records  # Plain lines have no names.
    has_its_own = any(all(map(columns.find, names)) and names != ("source",) for names in spec.expected(settings))
    if (
        (chat := chat_column(columns))
        and set(settings.sources) <= {*CHAT_COLUMNS}
        and "source" in spec.roles
        and not has_its_own
    ):
        return Choice(["user"], settings.targets or ["assistant"] * spec.has_targets), exchanges(records, chat)
    choice = choose_columns(columns, settings, spec, file.warnings)
    for column in (*choice.sources, *choice.targets) if settings.printed_lists is None else ():
        if 2 * sum(map(is_printed_list, columns.cells[column])) > len(head):
            file.warn(f"{column!r} seems to hold printed lists. To read them as lists, set data.printed_lists=true.")
    return choice, items(records, shared) if (shared := shared_list(choice, columns)) else records


def _template(settings: DataSettings, choice: Choice) -> str | None:
    """With the columns as this table spells them."""
    template = settings.template
    for named, found in zip(settings.sources, choice.sources, strict=False):
        template = template and template.replace(f"{{{named}}}", f"{{{found}}}")
    return template


def has_values(cells: dict[str, Any]) -> bool:
    return any(cell is not None and str(cell).strip() for cell in cells.values())


def _head(records: Iterator[Record]) -> list[Record]:
    """Enough records to see the columns, even when many empty ones come first."""
    head: list[Record] = []
    for record in islice(records, MAX_LEADING_EMPTY_ROWS):
        head.append(record)
        if len(head) >= HEAD_RECORDS and has_values(record.cells):
            break
    return head
