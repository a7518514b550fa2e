"""Writes rows as JSON Lines, CSV or Parquet."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from gistline_core.data.readers.record import jsonable

T = TypeVar("T")
RowSource = Callable[[], Iterator[dict[str, Any]]]

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def write_json_lines(path: Path, columns: list[str], rows: RowSource) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(json.dumps(jsonable(row), ensure_ascii=False) + "\n" for row in rows())


def write_csv(path: Path, columns: list[str], rows: RowSource) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(map(_no_formula, columns))
        writer.writerows([_no_formula(_text(row.get(column)) or "") for column in columns] for row in rows())


def write_parquet(path: Path, columns: list[str], rows: RowSource) -> None:
    """A column keeps its type. One that mixes types, as JSON may, is written as text."""
    from pyarrow.parquet import ParquetWriter

    types: dict[str, Any] = dict.fromkeys(columns, pa.null())
    for chunk in chunks(rows(), 1000):
        types = {name: _widened(kind, [row.get(name) for row in chunk]) for name, kind in types.items()}
    schema = pa.schema({name: pa.string() if kind is None else kind for name, kind in types.items()})
    with ParquetWriter(path, schema) as writer:
        for chunk in chunks(rows(), 5000):
            cells = {
                name: [_text(r.get(name)) if types[name] is None else r.get(name) for r in chunk] for name in types
            }
            writer.write_table(pa.table(cells, schema))


WRITERS = {".jsonl": write_json_lines, ".csv": write_csv, ".parquet": write_parquet}


def _widened(kind: Any, values: list[Any]) -> Any:
    """The type that holds these values too, or None if there is none."""
    if kind is None:
        return None
    try:
        schemas = [pa.schema({"cell": kind}), pa.schema({"cell": pa.array(values).type})]
        widened = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except (pa.ArrowException, OverflowError, UnicodeError):
        return None
    return None if "struct<>" in str(widened) else widened  # Parquet has no empty mapping


def _no_formula(text: str) -> str:
    """Spreadsheets take an apostrophe to mean that text follows."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _text(value: Any) -> str | None:
    value = jsonable(value)
    if isinstance(value, bool | list | dict):
        value = json.dumps(value, ensure_ascii=False)
    return None if value is None else str(value).encode(errors="backslashreplace").decode()
