"""From a table's records to rows. Training, batch prediction and scoring all get their text here."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from gistline_core.config import DataSettings
from gistline_core.data.preprocessing import TextFunction, map_cells, preprocessor
from gistline_core.data.readers import nested
from gistline_core.data.readers.columns import Choice, Columns, ColumnSpec, choose_columns
from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.formats import READERS, extension
from gistline_core.data.readers.reading_log import FileUse, ReadingLog
from gistline_core.data.readers.record import Record
from gistline_core.data.readers.tables import Table
from gistline_core.errors import InputError
from gistline_core.inference.records import Inputs, texts_at

HEAD_RECORDS = 200
MAX_LEADING_EMPTY_ROWS = 100_000


class Row(NamedTuple):
    """A record's source and targets as texts, with its cells and the place that it came from."""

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
    preprocess = preprocessor(settings.preprocess)
    return (_preprocessed(row, preprocess) for row in rows)


def has_values(cells: dict[str, Any]) -> bool:
    """Whether any cell is neither None nor blank."""
    return any(cell is not None and str(cell).strip() for cell in cells.values())


def _preprocessed(row: Row, preprocess: TextFunction) -> Row:
    return row._replace(
        source=preprocess(row.source),
        targets=map_cells(preprocess, row.targets),
        columns=map_cells(preprocess, row.columns),
    )


def _rows(table: Table, split: str, settings: DataSettings, spec: ColumnSpec, reading: ReadingLog) -> Iterator[Row]:
    name = table.name
    with table.opened(settings, spec.expected(settings), reading.warnings) as (file, records):
        head = _head(records)
        if _is_empty(head, spec):
            return
        choice, shaped_records = _choose(file, name, head, chain(head, records), spec)
        inputs = Inputs(columns=choice.sources, template=_template(settings, choice)) if choice.sources else None
        use = FileUse(
            split=split, name=name, source=" + ".join(choice.sources), targets=choice.targets, encoding=file.encoding
        )
        reading.files.append(use)
        reading.inputs = reading.inputs or inputs
        reading.separator = reading.separator or file.separator
        for record in shaped_records:
            if record.left_out:
                reading.leave_out(record.left_out, name, record.line)
                continue
            try:
                cells = record.cells
                if settings.printed_lists:
                    cells = nested.with_printed_lists_parsed(cells, [*choice.sources, *choice.targets])
                targets = [text for column in choice.targets for text in texts_at(cells, column) if text.strip()]
                source = inputs.source(cells) if inputs else ""
            except ValueError as error:
                raise InputError(
                    f"{name}, line {record.line}: {error}.\nChange it, or choose another column."
                ) from error
            yield Row(source, targets, record.cells, name, record.line, choice.targets)


def _head(records: Iterator[Record]) -> list[Record]:
    """The first records: enough to see the columns, even when many empty ones come first."""
    head: list[Record] = []
    for record in islice(records, MAX_LEADING_EMPTY_ROWS):
        head.append(record)
        if len(head) >= HEAD_RECORDS and has_values(record.cells):
            break
    return head


def _is_empty(head: list[Record], spec: ColumnSpec) -> bool:
    """Whether the table has no rows. Where one column is read, blank cells are rows too."""
    if len(spec.roles) > 1:
        return not any(has_values(record.cells) for record in head)
    return not any(record.cells for record in head)


def _choose(
    file: DataFile, name: str, head: list[Record], records: Iterator[Record], spec: ColumnSpec
) -> tuple[Choice, Iterator[Record]]:
    """The chosen columns, and the records reshaped so that each is one row of those columns."""
    settings = file.settings
    columns = Columns(name, head)
    if choice := _columns_of_format(file, spec) or _column_of_plain_text(name, columns, settings, spec):
        return choice, records

    chat_column = nested.chat_column(columns)
    if chat_column and _reads_as_chat(columns, settings, spec):
        default_targets = ["assistant"] if spec.has_targets else []
        return Choice(["user"], settings.targets or default_targets), nested.chat_records(records, chat_column)

    choice = choose_columns(columns, settings, spec, file.warnings)
    if settings.printed_lists is None:
        _warn_of_printed_lists(file, columns, choice, len(head))
    if list_column := nested.shared_list(choice, columns):
        return choice, nested.item_records(records, list_column)
    return choice, records


def _columns_of_format(file: DataFile, spec: ColumnSpec) -> Choice | None:
    """The columns that the format itself settles, as line-aligned files do. None where it leaves them open."""
    names = list(file.own_columns)
    if not names or file.settings.template or (spec.has_targets and len(names) == 1):
        return None
    source_count = max(1, len(file.settings.sources))
    return Choice(names[:source_count], names[source_count:] if spec.has_targets else [])


def _column_of_plain_text(name: str, columns: Columns, settings: DataSettings, spec: ColumnSpec) -> Choice | None:
    """The column `text` for the one role, whatever name was given: plain lines have none. None for other tables."""
    is_plain_text = extension(name) not in READERS and list(columns.cells) == ["text"]
    if not is_plain_text or len(spec.roles) != 1 or len(settings.sources) > 1:
        return None
    return Choice(["text"], []) if "source" in spec.roles else Choice([], ["text"])


def _reads_as_chat(columns: Columns, settings: DataSettings, spec: ColumnSpec) -> bool:
    """Whether a table that has messages is read by them, and not by other columns that fit or were named."""
    if "source" not in spec.roles or not set(settings.sources) <= set(nested.CHAT_COLUMNS):
        return False
    # Beside messages, a lone `source` says where they came from.
    return not any(all(map(columns.find, names)) for names in spec.expected(settings) if names != ("source",))


def _warn_of_printed_lists(file: DataFile, columns: Columns, choice: Choice, record_count: int) -> None:
    for column in (*choice.sources, *choice.targets):
        if sum(map(nested.is_printed_list, columns.cells[column])) > record_count / 2:
            file.warn(f"{column!r} seems to hold printed lists. To read them as lists, set data.printed_lists=true.")


def _template(settings: DataSettings, choice: Choice) -> str | None:
    """`data.template`, with the columns as this table spells them."""
    template = settings.template
    if template:
        for named, column in zip(settings.sources, choice.sources, strict=False):
            template = template.replace(f"{{{named}}}", f"{{{column}}}")
    return template
