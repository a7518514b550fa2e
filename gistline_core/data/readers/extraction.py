"""From a table's records to rows. Training, batch prediction and scoring all get their text here."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from gistline_core.config import DataSettings
from gistline_core.data.preprocessing import TextFunction, map_cells, preprocessor
from gistline_core.data.readers import annotations, chats, nested
from gistline_core.data.readers.columns import Choice, Columns, ColumnSpec
from gistline_core.data.readers.formats.header import repeats_of
from gistline_core.data.readers.origin import LEFT_OUT, WRITTEN_BY, Origin, origin_of, states_origins
from gistline_core.data.readers.reading_log import FileUse, ReadingLog
from gistline_core.data.readers.record import Record
from gistline_core.data.readers.shapes import shape
from gistline_core.data.readers.tables import Table
from gistline_core.errors import InputError, line_error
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
    origin: Origin = Origin.DATA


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
    """The row with the function applied to all its texts. If the function fails, the error names the row's line."""
    marks = {WRITTEN_BY: row.origin.value} if row.origin == Origin.TEACHER else {}
    try:
        return row._replace(
            source=preprocess(row.source),
            targets=map_cells(preprocess, row.targets),
            columns=map_cells(preprocess, row.columns) | marks,
        )
    except InputError as error:
        raise line_error(row.file, row.line, str(error), "The function of data.preprocess failed.") from error


def _rows(table: Table, split: str, settings: DataSettings, spec: ColumnSpec, reading: ReadingLog) -> Iterator[Row]:
    name = table.name
    with table.opened(settings, spec.expected(settings), reading.warnings) as (file, records):
        head = _head(records)
        if _is_empty(head, spec):
            return
        columns = Columns(name, head)
        reading.prompt = reading.prompt or settings.llm_prompt()
        choice, shaped_records = shape(file, columns, head, chain(head, records), spec, reading)
        prompt = None if file.is_log else reading.prompt  # A log's records come without theirs.
        origin_column = _origin_column(columns)
        repeats = _repeated_sources(columns, choice, settings, spec)
        list_columns = _printed_list_columns(columns, choice, settings)
        inputs = Inputs(columns=choice.sources, template=_template(settings, choice)) if choice.sources else None
        use = FileUse(
            split=split, name=name, source=" + ".join(choice.sources), targets=choice.targets, encoding=file.encoding
        )
        reading.files.append(use)
        reading.inputs = reading.inputs or inputs
        reading.separator = reading.separator or file.separator
        for record in shaped_records:
            place = (record.file or name, record.line)
            if record.left_out:
                reading.leave_out(record.left_out, *place)
                continue
            try:
                cells = nested.with_printed_lists_parsed(_with_repeats_joined(record.cells, repeats), list_columns)
                targets = [text for column in choice.targets for text in texts_at(cells, column) if text.strip()]
                source = inputs.source(cells) if inputs else ""
            except ValueError as error:
                raise line_error(*place, f"{error}.\nChange it, or choose another column.") from error
            source = prompt.taken_off(source) if prompt else source
            answers = [chats.without_reasoning(target, source) for target in targets]
            reading.reasoning_blocks += sum(answer != target for answer, target in zip(answers, targets, strict=True))
            targets = [] if annotations.is_rejected_in_prodigy(cells) else [answer for answer in answers if answer]
            origin = origin_of(record.cells.get(origin_column)) if origin_column else Origin.DATA
            yield Row(source, targets, record.cells, *place, choice.targets, origin)


def _origin_column(columns: Columns) -> str | None:
    """The column that marks a teacher's rows, however its name is spelt. None if `written_by` means something else."""
    # In JSON Lines, the first records may all lack the field.
    column = columns.find(WRITTEN_BY) or WRITTEN_BY
    is_output_of_label = LEFT_OUT in columns.cells
    return column if is_output_of_label or states_origins(columns.cells.get(column, ())) else None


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


def _repeated_sources(
    columns: Columns, choice: Choice, settings: DataSettings, spec: ColumnSpec
) -> dict[str, list[str]]:
    """The later columns that repeat the name of each source. A repeated target, or guessed source, is refused."""
    chosen = [*choice.sources, *choice.targets]
    repeated = {}
    for name in chosen:
        repeats = [column for column in repeats_of(name, columns.cells) if column not in chosen]
        is_named_source = name in choice.sources and (settings.sources or name == spec.trained_on)
        if repeats and not is_named_source:
            raise InputError(f"{columns.table}: two columns are named {name!r}.\nRename or remove one of them.")
        if repeats:
            repeated[name] = repeats
    return repeated


def _with_repeats_joined(cells: dict[str, Any], repeats: dict[str, list[str]]) -> dict[str, Any]:
    """The cells, with the texts of all columns of one name in the first of them, a line each."""
    joined = {}
    for name, later_names in repeats.items():
        texts = (cells.get(column, "") for column in (name, *later_names))
        joined[name] = "\n".join(text for text in texts if text.strip())
    return cells | joined


def _printed_list_columns(columns: Columns, choice: Choice, settings: DataSettings) -> list[str]:
    """The chosen columns in which a cell such as `['a', 'b']` is a list."""
    chosen = [*choice.sources, *choice.targets]
    if settings.printed_lists is None:
        return [column for column in chosen if nested.holds_printed_lists(columns, column)]
    return chosen if settings.printed_lists else []


def _template(settings: DataSettings, choice: Choice) -> str | None:
    """`data.template`, with the columns as this table spells them."""
    template = settings.template
    if template:
        for named, column in zip(settings.sources, choice.sources, strict=False):
            template = template.replace(f"{{{named}}}", f"{{{column}}}")
    return template
