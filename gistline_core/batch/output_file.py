"""Writes rows to a JSON Lines, CSV or Parquet file, local or in a bucket, that appears whole or not at all."""

import csv
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, NamedTuple

import pyarrow as pa
from filelock import Timeout

from gistline_core.batch.file_modes import private_until_written
from gistline_core.batch.input_file import Contents
from gistline_core.batch.overwriting import check_output
from gistline_core.batch.spool import chunks
from gistline_core.data.readers.formulas import escaped
from gistline_core.data.readers.paths import explained, file_system, is_remote, printable, shown
from gistline_core.data.readers.record import jsonable
from gistline_core.errors import InputError
from gistline_core.files import atomic_file, hash_values
from gistline_core.home import home
from gistline_core.inference.outputs import Output
from gistline_core.messages import log
from gistline_core.user_cache import user_lock

RowSource = Callable[[], Iterator[dict[str, Any]]]
"""A function that yields all the rows afresh on each call."""

_ADDED_COLUMNS = ("prediction", "model_version", "warnings")
_GUARD_COLUMNS = ("confidence", "withheld")
_TYPING_ROWS = 1000  # how many rows are held at once while the columns' types are found
_ROW_GROUP_ROWS = 5000


class Layout(NamedTuple):
    """The output's columns in order, and the input's separator if it has one."""

    columns: list[str]
    separator: str | None
    sentence_columns: tuple[str, ...] = ()
    """The columns whose cells are lists of sentences."""
    text_columns: tuple[str, ...] = ()
    """The columns that hold texts, even if all their cells are null."""


class OutputFile:
    """The file that predictions or labels are written to. Its extension chooses the format."""

    def __init__(
        self, output: str, inputs: Iterable[str] = (), own_columns: Iterable[str] = ("prediction", "model_version")
    ) -> None:
        """Raises an InputError if the output cannot be written, or would replace a file of the `inputs`.

        A file that has the `own_columns` is an earlier output, and may be replaced in a folder of inputs.
        """
        self._own_columns = set(own_columns)
        self.path = path = Path(output).expanduser().absolute()
        self.is_remote = is_remote(output)
        self.address = output if self.is_remote else str(path)
        if path.suffix.lower() not in WRITERS or path.is_dir() or output.startswith(("http://", "https://")):
            raise InputError(
                f"--output {shown(output)}: give a file, here or in a bucket, that ends in {', '.join(WRITERS)}."
            )

        if self.is_remote:
            with explained(output):
                self._filesystem, self._remote_path = file_system(output)
                self._check_bucket()
        elif not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise InputError(f"--output {output}: {path.parent} is not a folder that can be written to. Make it first.")

        check_output(output, inputs, self._is_earlier_output)

    def _check_bucket(self) -> None:
        """Raises the file system's error if the output's bucket is missing, or the credentials are refused."""
        folder = self._remote_path.rpartition("/")[0]
        try:
            self._filesystem.info(self._remote_path.partition("/")[0] or folder)
        except PermissionError:  # the bucket exists, and a policy may allow only a prefix of it
            with suppress(FileNotFoundError):
                self._filesystem.ls(folder)

    def _is_earlier_output(self, file: IO[bytes]) -> bool:
        """Whether an existing file of this format has the columns that gistline adds."""
        from pyarrow.parquet import read_schema

        if self.path.suffix.lower() == ".parquet":
            return self._own_columns <= set(read_schema(file).names)
        first_line = file.readline()
        return all(f'"{column}"'.encode() in first_line for column in self._own_columns)

    def __str__(self) -> str:
        return shown(self.address)

    @property
    def journal(self) -> Path:
        """The path of the progress file: hidden beside a local output, or in gistline's folder for a remote one."""
        if self.is_remote:
            return home("predictions") / f"{hash_values(self.address)}.progress"
        return self.path.resolve().with_name(f".{self.path.name}.progress")

    def lock(self) -> AbstractContextManager[Any]:
        """Keeps other jobs from this output during a `with` block. Raises InputError if one is writing it."""
        try:
            return user_lock(f"output-{hash_values(self.journal)}").acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another job is writing {self}. Wait for it, or choose another name.") from None

    def write(self, contents: Contents, answered: Callable[[], Iterator[tuple[Any, Output]]], version: str) -> None:
        """Writes the whole file: the input's columns, then `_ADDED_COLUMNS` and `_GUARD_COLUMNS`.

        `answered` yields each row's cells with its output, and may be called twice.
        """
        names, added = _column_names(contents.columns)

        def rows() -> Iterator[dict[str, Any]]:
            """Each row of the output, by column."""
            for cells, output in answered():
                kept = {names[column]: cell for column, cell in cells.items()}
                values = (output.answer, version, output.warnings, output.confidence, output.withheld)
                yield kept | dict(zip(added, values, strict=True))

        layout = Layout([*names.values(), *added], contents.separator, ("warnings",), text_columns=("prediction",))
        self.write_rows(layout, rows)

    def write_rows(self, layout: Layout, rows: RowSource) -> None:
        """Writes the whole file from these rows."""
        writer = WRITERS[self.path.suffix.lower()]
        if self.is_remote:
            with TemporaryDirectory(prefix="gistline-") as folder:
                local = Path(folder, "output")
                writer(local, layout, rows)
                with explained(self.address):
                    self._filesystem.put_file(str(local), self._remote_path)
        else:
            with atomic_file(self.path) as partial, private_until_written(partial, self.path):
                writer(partial, layout, rows)


def _column_names(columns: list[str]) -> tuple[dict[str, str], list[str]]:
    """The name of each input column in the output, and the names of the added columns.

    An input column makes way for an added one. Only a user's own `confidence` or `withheld` keeps its name, since
    programs rely on that.
    """
    is_earlier_output = {"prediction", "model_version", *_GUARD_COLUMNS} <= set(columns)
    names = {column: column for column in columns}
    added = {column: column for column in (*_ADDED_COLUMNS, *_GUARD_COLUMNS)}
    for column in [column for column in columns if column in added]:
        if column in _ADDED_COLUMNS or is_earlier_output:
            names[column] = _free_name(column, "input_", columns)
            log.warning(f"The input's own column {column} is kept as {names[column]}.")
        else:
            added[column] = _free_name(column, "prediction_", columns)
            log.warning(f"The input has a column {column}, so gistline's own is named {added[column]}.")
    return names, list(added.values())


def _free_name(name: str, prefix: str, taken: list[str]) -> str:
    """The name with the prefix before it, as often as it takes to be none of those taken."""
    while name in taken:
        name = prefix + name
    return name


def write_json_lines(path: Path, layout: Layout, rows: RowSource) -> None:
    """Writes the rows as JSON Lines. Each row has only its own keys, so `layout` is not used."""
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(json.dumps(jsonable(row), ensure_ascii=False) + "\n" for row in rows())


def write_csv(path: Path, layout: Layout, rows: RowSource) -> None:
    """Writes the rows as CSV for a spreadsheet: with a byte-order mark, and with its formulas escaped."""
    separator = ";" if layout.separator == ";" else ","  # Excel splits a .csv file at no other
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL)
        writer.writerow(map(escaped, layout.columns))
        for row in rows():
            cells = row | {column: " ".join(row[column]) for column in layout.sentence_columns}
            writer.writerow([escaped(_text(cells.get(column)) or "") for column in layout.columns])


def write_parquet(path: Path, layout: Layout, rows: RowSource) -> None:
    """Writes the rows as Parquet. A column keeps its type, but one that mixes types, as JSON may, becomes text."""
    from pyarrow.parquet import ParquetWriter

    # The first pass finds each column's type. None stands for a column that must be written as text.
    types: dict[str, Any] = dict.fromkeys(layout.columns, pa.null())
    types |= dict.fromkeys(layout.text_columns, pa.string())
    types |= dict.fromkeys(layout.sentence_columns, pa.list_(pa.string()))
    for chunk in chunks(rows(), _TYPING_ROWS):
        types = {name: _widened(kind, [row.get(name) for row in chunk]) for name, kind in types.items()}
    schema = pa.schema({name: pa.string() if kind is None else kind for name, kind in types.items()})

    with ParquetWriter(path, schema) as writer:
        for chunk in chunks(rows(), _ROW_GROUP_ROWS):
            cells = {}
            for name, kind in types.items():
                values = [row.get(name) for row in chunk]
                cells[name] = [_text(value) for value in values] if kind is None else values
            writer.write_table(pa.table(cells, schema))


WRITERS = {".jsonl": write_json_lines, ".csv": write_csv, ".parquet": write_parquet}


def _widened(kind: Any, values: list[Any]) -> Any:
    """The Arrow type that holds both the type `kind` and these values. None if there is none, or `kind` is None."""
    if kind is None:
        return None
    try:
        schemas = [pa.schema({"cell": kind}), pa.schema({"cell": pa.array(values).type})]
        widened = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except (pa.ArrowException, OverflowError, UnicodeError):
        return None
    return None if "struct<>" in str(widened) else widened  # Parquet has no empty mapping


def _text(value: Any) -> str | None:
    """A cell as valid UTF-8 text, with booleans, lists and mappings as JSON. None for a missing value."""
    value = jsonable(value)
    if isinstance(value, bool | list | dict):
        value = json.dumps(value, ensure_ascii=False)
    return None if value is None else printable(str(value))
