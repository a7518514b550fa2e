"""From a table's records to sources and targets, with an account of what was left out."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from gistline_core.config.data import DataSettings
from gistline_core.data.columns import HEAD_RECORDS, Column, Columns, choose_columns, expected_columns
from gistline_core.data.profile import FileUse, Profile
from gistline_core.data.record import EMPTY_ROW, Record, texts_in
from gistline_core.data.shape import Shape
from gistline_core.data.tables import Table
from gistline_core.errors import InputError

MANY_LEFT_OUT = 0.1
MAX_LEADING_EMPTY_ROWS = 100_000


class Row(NamedTuple):
    file: str
    line: int
    source: str
    targets: list[str]


def read_rows(table: Table, split: str, settings: DataSettings, shape: Shape, profile: Profile) -> Iterator[Row]:
    """The usable rows, in file order. The file, its columns and all other rows are noted in the profile."""
    name = table.name
    records = table.records(settings, expected_columns(settings, shape), profile.warnings)
    head = _head(records)
    if not any(map(_has_values, head)):
        raise InputError(f"{name} has no rows of data.\nCheck that it is the right file, and complete.")
    if table.aligned_columns:
        source, *targets = (Column((column,)) for column in table.aligned_columns)
    else:
        source, *targets = choose_columns(Columns(name, head), settings, shape, profile.warnings)
    use = FileUse(split=split, name=name, source=str(source), targets=list(map(str, targets)))
    profile.files.append(use)

    rows = incomplete = 0
    for record in chain(head, records):
        text = " ".join(cell_texts(name, record, source))
        references = [each for column in targets for each in cell_texts(name, record, column) if each.strip()]
        if reason := record.left_out or _fault(record, text, references, shape):
            profile.leave_out(reason, name, record.line)
            incomplete += not record.left_out and reason != EMPTY_ROW
        else:
            rows += 1
            yield Row(name, record.line, text, references)
    use.rows = rows

    if not rows:
        chosen = " and ".join(repr(str(column)) for column in (source, *targets))
        raise InputError(f"{name}: no row has text in {chosen}.\nFill them in, or choose other columns.")
    if incomplete > MANY_LEFT_OUT * (rows + incomplete):
        profile.warnings.append(f"{name}: {incomplete:,} of {rows + incomplete:,} rows are incomplete.")


def cell_texts(table: str, record: Record, column: Column) -> list[str]:
    try:
        return texts_in(column.cell(record))
    except ValueError as error:
        raise InputError(
            f"{table}, line {record.line}: {str(column)!r} {error}.\nChange it, or choose another column."
        ) from error


def _head(records: Iterator[Record]) -> list[Record]:
    """Enough records to see the columns, even when many empty ones come first."""
    head: list[Record] = []
    for record in islice(records, MAX_LEADING_EMPTY_ROWS):
        head.append(record)
        if len(head) >= HEAD_RECORDS and _has_values(record):
            break
    return head


def _has_values(record: Record) -> bool:
    return any(cell is not None and str(cell).strip() for cell in record.cells.values())


def _fault(record: Record, source: str, targets: list[str], shape: Shape) -> str | None:
    if not source.strip():
        return "no source" if _has_values(record) else EMPTY_ROW
    if shape.has_targets and not targets:
        return "no target"
    try:
        "".join([source, *targets]).encode()
    except UnicodeEncodeError:  # JSON can spell half of an emoji, which no tokenizer accepts.
        return "broken Unicode"
    return None
