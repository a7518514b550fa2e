"""JSON Lines, and JSON documents: a list of records, records under one key, or records keyed by id."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.formats.json_cursor import Cursor
from gistline_core.data.readers.record import Record, has_columns
from gistline_core.errors import excerpt


def read_lines(file: DataFile) -> Iterator[Record]:
    """Any run of records and lists of records, whatever its line breaks."""
    with file.text() as text:
        cursor = Cursor(file, text)
        while start := cursor.peek():
            for _ in cursor.items() if start == "[" else [None]:
                yield _record(cursor)
            cursor.skip(",")


def read_document(file: DataFile) -> Iterator[Record]:
    outline = _outline(file)
    if outline is None:
        return read_lines(file)
    if wanted := file.settings.field:
        if wanted in outline.lists:
            return _under_key(file, wanted)
        raise file.error(
            None, f"there is no list of records {wanted!r}", f"data.field can be {excerpt(list(outline.lists), 200)}."
        )
    fitting = [key for key, first in outline.lists.items() if has_columns(first, file.expected)]
    if not fitting and has_columns(outline.keys, file.expected):
        return _one_object(file)
    lists = fitting or list(outline.lists)
    if len(lists) > 1:
        problem = f"there are several lists of records: {', '.join(map(repr, lists[:10]))}"
        raise file.error(None, problem, "Choose one with --set data.field=NAME.")
    if lists:
        return _under_key(file, lists[0])
    return _keyed_by_id(file) if outline.only_objects else _one_object(file)


@dataclass
class _Outline:
    """What a document that is one object holds."""

    keys: list[str] = field(default_factory=list)
    lists: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The first record of each list of records."""
    only_objects: bool = True


def _outline(file: DataFile) -> _Outline | None:
    outline = _Outline()
    with file.text() as text:
        cursor = Cursor(file, text)
        if cursor.peek() != "{":
            return None
        for key in cursor.members():
            outline.keys.append(key)
            if cursor.peek() == "[":
                outline.only_objects = False
                for _ in cursor.items():
                    if isinstance(item := cursor.value(), dict):
                        outline.lists.setdefault(key, item)
            else:
                outline.only_objects &= isinstance(cursor.value(), dict | None)
        return None if cursor.peek() else outline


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
            yield Record(record.line, {"id": key} | record.cells)


def _one_object(file: DataFile) -> Iterator[Record]:
    """One row, unless its values are equally long columns, as pandas and `datasets` write them."""
    [record] = read_lines(file)
    columns = list(record.cells.values())
    if not _all_alike(columns):
        yield record
        return
    file.warn("one object of equally long values, so each value was read as a column.")
    for number, key in enumerate(columns[0] if isinstance(columns[0], dict) else range(len(columns[0])), 1):
        yield Record(number, {name: column[key] for name, column in record.cells.items()})


def _all_alike(columns: list[Any]) -> bool:
    if all(isinstance(column, list) for column in columns):
        return len({len(column) for column in columns}) == 1
    return all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns)


def _record(cursor: Cursor) -> Record:
    cursor.peek()
    line, value = cursor.line, cursor.value()
    if value is None:
        return Record(line, {})
    if isinstance(value, str):
        return Record(line, {"text": value})
    if not isinstance(value, dict):
        fix = 'Write each row as an object, such as {"source": "…", "target": "…"}.'
        raise cursor.file.error(line, f"expected a record, but found {str(value)[:40]!r}", fix)
    return Record(line, value)


FORMATS = [(read_lines, ".jsonl", ".ndjson", ".jsonlines"), (read_document, ".json")]
