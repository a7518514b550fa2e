"""Where the predictions go: a JSON Lines, CSV or Parquet file, here or in a bucket, which appears whole or not at all."""

import csv
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import fsspec
import pyarrow as pa

from gistline_core.batch.spool import chunks
from gistline_core.data.readers.paths import explained, is_remote, shown
from gistline_core.data.readers.record import jsonable
from gistline_core.errors import InputError
from gistline_core.files import atomic_file, hash_values
from gistline_core.home import home
from gistline_core.messages import log

_ADDED = ("prediction", "model_version")


class OutputFile:
    def __init__(self, output: str, inputs: Iterable[str] = ()) -> None:
        """Refuses one that cannot be written, or is among the `inputs`."""
        self.path = path = Path(output).expanduser().absolute()
        self.is_remote, self.address = is_remote(output), output if is_remote(output) else str(path)
        if path.suffix.lower() not in WRITERS or path.is_dir() or output.startswith(("http://", "https://")):
            raise InputError(
                f"--output {shown(output)}: give a file, here or in a bucket, that ends in {', '.join(WRITERS)}."
            )
        if self.is_remote:
            with explained(output):
                self._files, self._inner = fsspec.url_to_fs(output)
                self._files.info(self._inner.partition("/")[0] or self._inner.rpartition("/")[0])  # the bucket
        elif not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise InputError(f"--output {output}: {path.parent} is not a folder that can be written to. Make it first.")
        if any(one == output or (path.exists() and Path(one).exists() and path.samefile(one)) for one in inputs):
            raise InputError(f"--output {shown(output)} is the input itself. Choose another name.")

    def __str__(self) -> str:
        return shown(self.address)

    @property
    def journal(self) -> Path:
        if self.is_remote:
            return home("predictions") / f"{hash_values(self.address)}.progress"
        return self.path.resolve().with_name(f".{self.path.name}.progress")

    def write(self, columns: list[str], answered: Callable[[], Iterator[tuple[Any, str]]], version: str) -> None:
        """`answered` gives each row's cells with its prediction, and may be called twice."""
        names = {column: _free_name(column, columns) for column in columns}

        def rows() -> Iterator[dict[str, Any]]:
            for cells, prediction in answered():
                kept = {names[column]: cell for column, cell in cells.items()}
                yield kept | dict(zip(_ADDED, (prediction, version), strict=True))

        writer, heading = WRITERS[self.path.suffix.lower()], [*names.values(), *_ADDED]
        if not self.is_remote:
            with atomic_file(self.path) as partial:
                writer(partial, heading, rows)
            return
        with TemporaryDirectory(prefix="gistline-") as folder:
            writer(local := Path(folder, "output"), heading, rows)
            with explained(self.address):
                self._files.put_file(str(local), self._inner)


def _free_name(column: str, columns: list[str]) -> str:
    if column not in _ADDED:
        return column
    name = column
    while name in columns:
        name = f"input_{name}"
    log.warning(f"The input's own column {column} is kept as {name}.")
    return name


RowSource = Callable[[], Iterator[dict[str, Any]]]

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")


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
