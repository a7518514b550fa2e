"""What a request's body asks for: our own forms, and those of MLflow's scoring protocol."""

import csv
import io
import json
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from gistline_core.data.cleaning import has_broken_unicode
from gistline_core.errors import InputError, excerpt
from gistline_core.inference.manifest import REQUEST_PARAMETERS, Decoding
from gistline_core.inference.predictor import Predictor
from gistline_core.serving.limits import BOUNDS, MAX_BODY_BYTES, MAX_TEXTS, Refusal

JSON, CSV = "application/json", "text/csv"
_FORMS = ("inputs", "instances", "dataframe_records", "dataframe_split")
_EXAMPLE = '{"inputs": ["Your text."]}'


@dataclass(frozen=True)
class Query:
    inputs: list[Any]
    params: Any = field(default_factory=dict)

    def sources(self, predictor: Predictor) -> list[str]:
        if len(self.inputs) > MAX_TEXTS:
            raise InputError(f"Send at most {MAX_TEXTS} texts in a request.")
        if not all(isinstance(one, str | dict) for one in self.inputs):
            raise InputError(f"Send a flat list of strings or of records, such as {_EXAMPLE}")
        sources = list(map(predictor.source_of, self.inputs))
        if has_broken_unicode(*sources):
            raise InputError("A text has broken Unicode: half of a surrogate pair.")
        return sources

    def decoding(self, stored: Decoding) -> dict[str, Any]:
        params = {} if self.params is None else self.params
        if not isinstance(params, dict) or not set(params) <= set(REQUEST_PARAMETERS):
            raise InputError(f"params must be an object with only these keys: {', '.join(REQUEST_PARAMETERS)}.")
        try:
            Decoding.model_validate(params, strict=True)
        except ValidationError as error:
            raise InputError("; ".join(f"params.{one['loc'][0]}: {one['msg']}" for one in error.errors())) from None
        for name, (low, high) in BOUNDS.items():
            if name in params and params[name] != getattr(stored, name) and not low <= params[name] <= high:
                raise InputError(f"params.{name} must be from {low} to {high}.")
        return params


def content_type(header: str, *allowed: str) -> str:
    """A page on another site can post a form to this machine, but not one of these types."""
    kind, _, charset = header.lower().replace(" ", "").replace('"', "").partition(";")
    if kind not in allowed or charset not in ("", "charset=utf-8"):
        raise Refusal(415, f"Set Content-Type to {' or '.join(allowed)}, and send UTF-8.")
    return kind


def json_object(body: bytes, example: str = _EXAMPLE) -> dict[str, Any]:
    try:
        given = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The request could not be read as JSON. {type(error).__name__}: {error}") from None
    if not isinstance(given, dict):
        raise InputError(f"Received a {type(given).__name__}. Send an object, such as {example}")
    return given


def check_keys(given: dict[str, Any], known: Collection[str]) -> None:
    if unknown := [key for key in given if key not in known]:
        raise InputError(f"Unknown key {excerpt(unknown[0])}. The keys here are {', '.join(known)}.")


def json_query(body: bytes) -> Query:
    given = json_object(body)
    check_keys(given, [*_FORMS, "params"])
    if len(forms := [key for key in _FORMS if key in given]) != 1:
        raise InputError(f"Send exactly one of {', '.join(_FORMS)}, such as {_EXAMPLE}")
    data = given[forms[0]]
    if forms == ["dataframe_split"]:
        data = _split_rows(data)
    elif forms == ["dataframe_records"] and isinstance(data, list):
        data = [row[0] if isinstance(row, list) and len(row) == 1 else row for row in data]
    return Query(_rows(data), given.get("params"))


def csv_query(body: bytes) -> Query:
    """The first line names the columns, every cell is text, and a blank line is no row."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BODY_BYTES))
    try:
        reader = csv.reader(io.StringIO(body.decode("utf-8-sig"), newline=""), strict=True)
        lines = [(reader.line_num, cells) for cells in reader if cells and not ",".join(cells).isspace()]
    except (csv.Error, UnicodeDecodeError) as error:
        raise InputError(f"The request could not be read as UTF-8 CSV: {error}. Double each quote in a cell.") from None
    if not lines:
        raise InputError("The CSV is empty. Send a header line, and then a line for each text.")
    (_, header), *rows = lines
    if len(header) == 1 and {";", "\t"} & set(header[0].strip()):
        raise InputError("The header has semicolons or tabs between its names. Send CSV with commas, or JSON.")
    for line, cells in rows:
        if len(cells) != len(header):
            raise InputError(
                f"Line {line} has {len(cells)} cells, and the header has {len(header)}. "
                "Put a text that holds a comma in double quotes."
            )
    return Query([_record(header, cells) for _, cells in rows])


def correction(body: bytes) -> tuple[str, str]:
    """An answer's id, and the text that it should have had."""
    example = '{"id": "…", "target": "The better text."}'
    check_keys(given := json_object(body, example), ["id", "target"])
    answer_id, target = given.get("id"), given.get("target")
    if not (isinstance(answer_id, str) and isinstance(target, str) and target.strip()) or has_broken_unicode(target):
        raise InputError(f"Send an answer's id and a text, such as {example}")
    return answer_id, target


def _rows(data: Any) -> list[Any]:
    """Of a list, a lone text, a lone record, or columns."""
    if not isinstance(data, dict):
        return data if isinstance(data, list) else [data]
    lengths = {len(cells) for cells in data.values() if isinstance(cells, list)}
    if len(lengths) > 1:
        raise InputError("The columns differ in length. Send a list of records instead.")
    return [
        {name: cells[row] if isinstance(cells, list) else cells for name, cells in data.items()}
        for row in range(min(max(lengths, default=1), MAX_TEXTS + 1))
    ]


def _split_rows(table: Any) -> list[Any]:
    if not isinstance(table, dict) or not isinstance(table.get("data"), list | dict):
        raise InputError('Send dataframe_split as {"columns": ["text"], "data": [["Your text."]]}')
    check_keys(table, ["columns", "data", "index"])
    rows = [row if isinstance(row, list | dict) else [row] for row in _rows(table["data"])]
    columns = table.get("columns") or ["text"]
    if not isinstance(columns, list) or any(isinstance(row, list) and len(row) != len(columns) for row in rows):
        raise InputError("Each row of dataframe_split needs one cell for each of its columns.")
    return [_record(list(map(str, columns)), row) if isinstance(row, list) else row for row in rows]


def _record(columns: list[str], cells: list[Any]) -> dict[str, Any]:
    if len(set(columns)) < len(columns):
        raise InputError("Two columns have the same name. Rename one.")
    return dict(zip(columns, cells, strict=True))
