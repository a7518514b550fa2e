"""JSON Lines, and JSON documents: a list of records, records under one key, or records keyed by id."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gistline_core.data.datafile import DataFile
from gistline_core.data.formats.json_cursor import Cursor
from gistline_core.data.record import EMPTY_ROW, Record, has_columns


def read_lines(file: DataFile) -> Iterator[Record]:
    """Any run of records and lists of records, whatever its line breaks."""
    with file.text() as text:
        cursor = Cursor(file, text)
        while start := cursor.peek():
            for _ in cursor.items() if start == "[" else [None]:
                yield _record(cursor)


def read_document(file: DataFile) -> Iterator[Record]:
    outline = _outline(file)
    if outline is None or has_columns(outline.others, file.expected):
        yield from _unless_columns(file, read_lines(file))
    elif outline.lists:
        yield from _under_key(file, _choose_list(file, outline.lists))
    elif not outline.others:
        yield from _keyed_by_id(file)
    else:
        yield from _unless_columns(file, read_lines(file))


@dataclass
class _Outline:
    """The keys of a document that is one object. Those that hold an object are not listed."""

    lists: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The first record of each list of records."""
    others: list[str] = field(default_factory=list)


def _outline(file: DataFile) -> _Outline | None:
    outline = _Outline()
    with file.text() as text:
        cursor = Cursor(file, text)
        if cursor.peek() != "{":
            return None
        for key in cursor.members():
            if cursor.peek() == "[":
                for _ in cursor.items():
                    if isinstance(item := cursor.value(), dict):
                        outline.lists.setdefault(key, item)
                if key not in outline.lists:
                    outline.others.append(key)
            elif not isinstance(value := cursor.value(), dict | None) or (value and "0" in value):
                outline.others.append(key)
        return None if cursor.peek() else outline


def _choose_list(file: DataFile, lists: dict[str, dict[str, Any]]) -> str:
    keys = [key for key, first in lists.items() if has_columns(first, file.expected)] or list(lists)
    if len(keys) > 1:
        problem = f"there are several lists of records: {', '.join(map(repr, keys[:10]))}"
        raise file.error(None, problem, "Save each list as a file of its own, such as train.json.")
    return keys[0]


def _under_key(file: DataFile, wanted: str) -> Iterator[Record]:
    with file.text() as text:
        cursor = Cursor(file, text)
        for key in cursor.members():
            for _ in cursor.items() if cursor.peek() == "[" else [None]:
                if key == wanted:
                    yield _record(cursor)
                else:
                    cursor.value()


def _keyed_by_id(file: DataFile) -> Iterator[Record]:
    with file.text() as text:
        cursor = Cursor(file, text)
        for key in cursor.members():
            record = _record(cursor)
            yield record if record.left_out else record._replace(cells={"id": key} | record.cells)


def _unless_columns(file: DataFile, records: Iterator[Record]) -> Iterator[Record]:
    """A lone object of equally long columns, as pandas and `datasets` write, is a table and not one row."""
    head = [record for record in (next(records, None), next(records, None)) if record]
    columns = head[0].cells if len(head) == 1 else {}
    if _all_alike(list(columns.values())):
        first = next(iter(columns.values()))
        for number, key in enumerate(first if isinstance(first, dict) else range(len(first)), 1):
            yield Record(number, {name: column[key] for name, column in columns.items()})
    else:
        yield from head
        yield from records


def _all_alike(columns: list[Any]) -> bool:
    if all(isinstance(column, list) for column in columns):
        return len({len(column) for column in columns}) == 1
    return all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns)


def _record(cursor: Cursor) -> Record:
    cursor.peek()
    line, value = cursor.line, cursor.value()
    if value is None:
        return Record(line, {}, EMPTY_ROW)
    if isinstance(value, str):
        return Record(line, {"text": value})
    if not isinstance(value, dict):
        fix = 'Write each row as an object, such as {"source": "…", "target": "…"}.'
        raise cursor.file.error(line, f"expected a record, but found {str(value)[:40]!r}", fix)
    return Record(line, value)
