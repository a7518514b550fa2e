"""JSON Lines, and JSON documents: a list of records, records under one key or keyed by id, or an object of columns.

The standard `json` module parses one top-level value at a time, so JSON Lines stream and a document is read whole.
ijson would stream documents too, but it respells numbers (1e3 as 1E+3) and refuses pandas' NaN.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple, TextIO

from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.limits import MAX_DOCUMENT_CHARACTERS, MAX_NESTING, MAX_ROW_CHARACTERS
from gistline_core.data.readers.llm_logs.calls import is_one_call
from gistline_core.data.readers.record import Record, WrittenFloat, has_columns
from gistline_core.errors import InputError, excerpt
from gistline_core.inference.records import cell_at

BLOCK_CHARACTERS = 2**20
_BETWEEN_VALUES = re.compile(r"[ \t\n,\ufeff]*")  # Files that were joined keep their byte-order marks.
_BETWEEN_CHILDREN = re.compile(r"[ \t\n,:]*")
_LAST_COMMA = re.compile(r",(?:\s*[\]}])+\s*")


class _RepeatedKeys(dict[str, Any]):
    """An object in which a key appears twice. A record may not be one, but ids may repeat."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    unique = dict(pairs)
    return unique if len(unique) == len(pairs) else _RepeatedKeys(pairs)


_DECODER = json.JSONDecoder(parse_float=WrittenFloat, object_pairs_hook=_object)
_END_FINDER = json.JSONDecoder(object_pairs_hook=len)  # Keeps no objects.


class _Value(NamedTuple):
    """A parsed JSON value and its place: it was parsed from `text[start:end]`, which starts on `line` of the file."""

    data: Any
    line: int
    text: str
    start: int
    end: int

    def items(self) -> Iterator["_Value"]:
        """The items of a list."""
        return self._located(self.data)

    def members(self) -> Iterator[tuple[str, "_Value"]]:
        """The keys and values of an object, repeated keys too."""
        pairs = self.data.pairs if isinstance(self.data, _RepeatedKeys) else self.data.items()
        keys_and_values = self._located(chain.from_iterable(pairs))
        for key in keys_and_values:
            yield key.data, next(keys_and_values)

    def _located(self, children: Iterable[Any]) -> Iterator["_Value"]:
        """Each child with its place. `json` tells only where a value ends."""
        line, previous_start, end = self.line, self.start, self.start + 1
        for child in children:
            start = _after(_BETWEEN_CHILDREN, self.text, end)
            _, end = _END_FINDER.raw_decode(self.text, start)
            line += self.text.count("\n", previous_start, start)
            previous_start = start
            yield _Value(child, line, self.text, start, end)


def read_lines(file: DataFile) -> Iterator[Record]:
    """The records of any run of records and lists of records, whatever its line breaks."""
    return _records(file, _top_level_values(file))


def read_document(file: DataFile) -> Iterator[Record]:
    """The records of a `.json` file. Unless it is one object, it is read as JSON Lines are."""
    values = _top_level_values(file)
    first_values = list(islice(values, 2))
    if len(first_values) == 1 and isinstance(first_values[0].data, dict):
        return _records_of_object(file, first_values[0])
    return _records(file, chain(first_values, values))


def _top_level_values(file: DataFile) -> Iterator[_Value]:
    """Each top-level value of the file. Text is read a line at a time, and further for a value that goes on."""
    line = 1
    with file.text(newline=None) as stream:
        while text := _within_limit(file, line, stream.readline(MAX_DOCUMENT_CHARACTERS + 1)):
            end = 0
            while True:
                start = _after(_BETWEEN_VALUES, text, end)
                line += text.count("\n", end, start)
                if start == len(text):
                    break
                value = _parse(file, stream, text, start, line)
                yield value
                text, end = value.text, value.end
                line += text.count("\n", value.start, end)


def _parse(file: DataFile, stream: TextIO, text: str, start: int, line: int) -> _Value:
    """The value that begins at `start`. If it goes on beyond the text, the rest comes from the stream."""
    while True:
        try:
            data, end = _DECODER.raw_decode(text, start)
            return _Value(data, line, text, start, end)
        except json.JSONDecodeError as error:
            comma = text.rfind(",", start, error.pos + 1)
            if comma >= 0 and _LAST_COMMA.fullmatch(text, comma):  # As in a list that was edited by hand.
                text = text[:comma] + text[comma + 1 :]
            elif error.pos < len(text):
                raise _invalid(file, line, _syntax_problem(error, start, line)) from error
            elif more := _more_lines(stream, len(text) - start):
                text = _within_limit(file, line, text[start:] + more)
                start = 0
            else:
                raise _invalid(file, line, "The file ends too early") from error
        except RecursionError:
            raise _too_deep(file, line) from None
        except ValueError as error:  # An integer with thousands of digits.
            raise _invalid(file, line, str(error)) from error


def _more_lines(stream: TextIO, unfinished_characters: int) -> str:
    """Whole lines that continue a value: one block, or for a value longer than that, all up to the limit.

    A pretty-printed record or a broken line needs only the block, and no value is parsed more than three times.
    """
    size = BLOCK_CHARACTERS if unfinished_characters < BLOCK_CHARACTERS else MAX_DOCUMENT_CHARACTERS
    return stream.read(size) + stream.readline(MAX_DOCUMENT_CHARACTERS + 1 - size)


def _within_limit(file: DataFile, line: int, text: str) -> str:
    if len(text) > MAX_DOCUMENT_CHARACTERS:
        problem = f"the JSON document is longer than the limit of {MAX_DOCUMENT_CHARACTERS:,} characters"
        raise file.error(line, problem, "Save it as JSON Lines, a record a line, which may be of any size.")
    return text


def _after(pattern: re.Pattern[str], text: str, position: int) -> int:
    """The position after what the pattern matches there."""
    match = pattern.match(text, position)
    return match.end() if match else position


def _records(file: DataFile, values: Iterable[_Value]) -> Iterator[Record]:
    """A record for each value, and for each item of a value that is a list."""
    for value in values:
        if isinstance(value.data, list):
            for item in value.items():
                yield _record(file, item)
        else:
            yield _record(file, value)


def _records_of_object(file: DataFile, document: _Value) -> Iterator[Record]:
    """The records of a document that is one object, in whichever shape it holds them."""
    if not file.settings.field and is_one_call(document.data):
        return _records(file, [document])
    if (key := _key_of_records(file, document.data)) is not None:
        return _records(file, _values_at(document, key))
    only_objects = all(isinstance(value, dict | None) for value in document.data.values())
    if only_objects and not _has_fields(document.data, file):
        return _records_keyed_by_id(file, document)
    reads_inner_fields = _has_fields(document.data, file) and not has_columns(document.data, file.expected)
    if _are_columns(list(document.data.values())) and not reads_inner_fields:
        return _records_of_columns(file, document)
    return _records(file, [document])


def _values_at(document: _Value, path: str) -> Iterator[_Value]:
    """The values under a key of an object. A dot reaches into an inner object."""
    for key, value in document.members():
        if key == path:
            yield value
        elif path.startswith(f"{key}.") and isinstance(value.data, dict):
            yield from _values_at(value, path.removeprefix(f"{key}."))


def _first_records(document: dict[str, Any], depth: int) -> dict[str, dict[str, Any]]:
    """The first record of each list of records, by its dotted key, in the object and `depth` levels of inner ones."""
    first_records: dict[str, dict[str, Any]] = {}
    for key, value in document.items():
        if isinstance(value, dict) and depth:
            first_records |= {f"{key}.{inner}": record for inner, record in _first_records(value, depth - 1).items()}
        elif isinstance(value, list):
            first_record = next((item for item in value if isinstance(item, dict)), None)
            if first_record is not None:
                first_records[key] = first_record
    return first_records


def _has_fields(record: dict[str, Any], file: DataFile) -> bool:
    """Whether the object has a set of columns that the caller can use, by their names or by dotted paths."""
    dotted_sets = (names for names in file.expected if "." in "".join(names))
    has_paths = any(all(cell_at(record, name) is not None for name in names) for names in dotted_sets)
    return has_paths or has_columns(record, file.expected)


def _key_of_records(file: DataFile, document: dict[str, Any]) -> str | None:
    """The key whose list holds the records. None where the object has no such list, or has the columns itself."""
    if wanted := file.settings.field:
        all_keys = list(_first_records(document, MAX_NESTING))
        if wanted not in all_keys:
            fix = f"data.field can be {excerpt(all_keys, 200)}."
            raise file.error(None, f"there is no list of records {wanted!r}", fix)
        return wanted
    first_records = _first_records(document, depth=0)
    fitting = [key for key, record in first_records.items() if _has_fields(record, file)]
    if not fitting and _has_fields(document, file):
        return None
    keys = fitting or list(first_records)
    if len(keys) > 1:
        problem = f"there are several lists of records: {', '.join(map(repr, keys[:10]))}"
        raise file.error(None, problem, "Choose one with --set data.field=NAME.")
    return keys[0] if keys else None


def _records_keyed_by_id(file: DataFile, document: _Value) -> Iterator[Record]:
    for key, value in document.members():
        yield Record(value.line, {"id": key} | _record(file, value).cells)


def _are_columns(values: list[Any]) -> bool:
    """Whether the values are equally long lists, or objects with the same keys, as `datasets` and pandas write."""
    if all(isinstance(value, list) for value in values):
        return len({len(value) for value in values}) == 1
    return all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values)


def _records_of_columns(file: DataFile, document: _Value) -> Iterator[Record]:
    """A record for each place in the columns. Its line is that of its cell in the first column."""
    _check_structure(file, document.line, document.data)
    _, first_column = next(document.members())
    first_cells = first_column.members() if isinstance(first_column.data, dict) else enumerate(first_column.items())
    for index, first_cell in first_cells:
        yield Record(first_cell.line, {name: column[index] for name, column in document.data.items()})


def _record(file: DataFile, value: _Value) -> Record:
    """The record that a value stands for. `null` is an empty one, and a string is the cell `text`."""
    if value.end - value.start > MAX_ROW_CHARACTERS:
        raise file.row_too_long(value.line)
    if value.data is None:
        return Record(value.line, {})
    if isinstance(value.data, str):
        return Record(value.line, {"text": value.data})
    _check_structure(file, value.line, value.data)
    if not isinstance(value.data, dict):
        fix = 'Write each row as an object, such as {"source": "…", "target": "…"}.'
        raise file.error(value.line, f"expected a record, but found {str(value.data)[:40]!r}", fix)
    return Record(value.line, value.data)


def _check_structure(file: DataFile, line: int, data: Any, depth: int = 0) -> None:
    """Refuses a repeated key, and nesting beyond the limit."""
    if not isinstance(data, dict | list):
        return
    if depth == MAX_NESTING:
        raise _too_deep(file, line)
    if isinstance(data, _RepeatedKeys):
        [(key, _)] = Counter(key for key, _ in data.pairs).most_common(1)
        raise _invalid(file, line, f"The key {key!r} appears twice in one object")
    children = data.values() if isinstance(data, dict) else data
    for child in children:
        if not isinstance(child, str):
            _check_structure(file, line, child, depth + 1)


def _syntax_problem(error: json.JSONDecodeError, start: int, line: int) -> str:
    """The parser's complaint and the text around it, for a value that begins at `start`, on `line`."""
    complaint = error.msg.removesuffix(" at").removesuffix(" starting")
    problem = f"{complaint} near {error.doc[max(start, error.pos - 20) : error.pos + 20]!r}"
    error_line = line + error.doc.count("\n", start, error.pos)
    return problem if error_line == line else f"{problem} on line {error_line}"


def _invalid(file: DataFile, line: int, problem: str) -> InputError:
    fix = "JSON has double quotes around texts, \\n for a line break, and no comments or ``` fences."
    return file.error(line, f"not valid JSON. {problem}", fix)


def _too_deep(file: DataFile, line: int) -> InputError:
    return file.error(line, f"the JSON is nested deeper than the limit of {MAX_NESTING} levels", "Flatten the record.")


FORMATS = [(read_lines, ".jsonl", ".ndjson", ".jsonlines"), (read_document, ".json")]
