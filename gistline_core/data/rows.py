"""Rows on disk: Arrow files that are read a batch at a time."""

import atexit
import json
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gistline_core.data.preprocessing import TextFunction, map_cells, record_function, returning_text
from gistline_core.data.source_hashes import source_key
from gistline_core.inference.llm_prompt import LlmPrompt
from gistline_core.inference.records import Inputs, cell_at

BATCH_ROWS = 1000
BATCH_CHARACTERS = 8_000_000

# `key` is a hash of the normalised source: it names a row from one run to the next.
SCHEMA = pa.schema([("key", pa.uint64()), ("source", pa.string()), ("targets", pa.list_(pa.string()))])
# `columns` holds the row's other cells, as JSON.
WITH_COLUMNS = SCHEMA.append(pa.field("columns", pa.string()))
# Follows a held-out split's name in the name of its second file, which has the schema WITH_COLUMNS.
WITH_COLUMNS_SUFFIX = "_with_columns"
# The key of that file's metadata which names the columns that `columns` lacks, as JSON.
TARGET_COLUMNS = b"target_columns"
# Beside splits that wait for a teacher, the name of the file with the training rows that people wrote.
REFERENCES = "references"
# Beside splits whose sources have lost a prompt, the file that holds it.
PROMPT_FILE = "prompt.json"


@dataclass(frozen=True)
class Rows:
    """One split, as an Arrow IPC file."""

    path: Path

    def __len__(self) -> int:
        with pa.OSFile(str(self.path)) as file:
            return int(pa.ipc.open_file(file).count_rows())

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (row for batch in self.batches() for row in batch.to_pylist())

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Each row's source and first target."""
        return ((row["source"], row["targets"][0]) for row in self)

    def keys(self) -> NDArray[np.uint64]:
        """The key of each row, in order. A key is a hash of the row's normalised source."""
        return np.array(self.column("key"), np.uint64)

    def column(self, name: str) -> pa.ChunkedArray:
        """The column with this name. It is copied out of each batch, so that the others do not stay in memory."""
        with pa.OSFile(str(self.path)) as file:
            field = pa.ipc.open_file(file).schema.field(name)
        return pa.chunked_array([pa.concat_arrays([batch[name]]) for batch in self.batches()], field.type)

    def take(self, indices: NDArray[np.intp]) -> list[dict[str, Any]]:
        """The rows with these indices, in the file's order. Arrow's own `take` would first copy the whole table."""
        rows, start = [], 0
        for batch in self.batches():
            rows += batch.filter(np.isin(np.arange(start, start + len(batch)), indices)).to_pylist()
            start += len(batch)
        return rows

    def target_columns(self) -> list[str]:
        """The names that the targets' columns had in the data. Only rows that have their other columns know them."""
        return list(json.loads((self.table().schema.metadata or {}).get(TARGET_COLUMNS, "[]")))

    def table(self) -> pa.Table:
        """All rows, mapped into memory rather than read."""
        return pa.ipc.open_file(pa.memory_map(str(self.path))).read_all()

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The file's record batches, read one at a time so that memory stays bounded."""
        with pa.OSFile(str(self.path)) as file:
            reader = pa.ipc.open_file(file)
            for index in range(reader.num_record_batches):
                yield reader.get_batch(index)


@dataclass(frozen=True)
class Splits:
    """A folder with an Arrow file for each split."""

    path: Path

    def __getitem__(self, split: str) -> Rows:
        return Rows(self.path / f"{split}.arrow")

    def with_columns(self, split: str) -> Rows:
        """A held-out split's rows with their other columns, or its plain rows where those columns were not stored.

        The other columns are in a separate file, so that a changed id or date causes no new training.
        """
        rows = self[split + WITH_COLUMNS_SUFFIX]
        return rows if rows.path.is_file() else self[split]

    def prompt(self) -> LlmPrompt | None:
        """The prompt that was taken off the sources, if it was stored with them."""
        file = self.path / PROMPT_FILE
        return LlmPrompt.model_validate_json(file.read_bytes()) if file.is_file() else None

    def store_prompt(self, prompt: LlmPrompt) -> None:
        """Stores the prompt with the rows, so that `map` masks it as it does them."""
        (self.path / PROMPT_FILE).write_text(prompt.model_dump_json(), encoding="utf-8")

    def map(self, function: TextFunction) -> "Splits":
        """New splits, with the function applied to every source, target and other text, and to their prompt.

        The new splits are in a temporary folder, which is deleted when the process exits. They record the function's
        name, so that a model that is trained on them asks for it.
        """
        mapped = Splits(Path(mkdtemp(prefix="gistline-")))
        atexit.register(shutil.rmtree, mapped.path, ignore_errors=True)
        record_function(function, self.path, mapped.path)
        function = returning_text(function)
        if prompt := self.prompt():
            mapped.store_prompt(prompt.masked(function))

        for file in self.path.glob("*.arrow"):
            with row_writer(mapped[file.stem], Rows(file).table().schema) as write:
                for row in Rows(file):
                    texts = map_cells(function, row | {"columns": columns_of(row)})
                    write(texts | {"key": source_key(texts["source"]), "columns": json.dumps(texts["columns"])})
        return mapped


@contextmanager
def row_writer(rows: Rows, schema: pa.Schema = SCHEMA) -> Iterator[Callable[[dict[str, Any]], None]]:
    """A context that gives a function which appends one row to the file of `rows`.

    Where a batch ends depends on the rows alone, so the same rows give the same bytes.
    """
    pending: list[dict[str, Any]] = []
    characters = 0

    def write(row: dict[str, Any]) -> None:
        nonlocal characters
        pending.append(row)
        characters += len(row["source"]) + sum(map(len, row["targets"]))
        if len(pending) == BATCH_ROWS or characters >= BATCH_CHARACTERS:
            writer.write_batch(pa.RecordBatch.from_pylist(pending, schema))
            pending.clear()
            characters = 0

    with pa.OSFile(str(rows.path), "wb") as file, pa.ipc.new_file(file, schema) as writer:
        yield write
        if pending:
            writer.write_batch(pa.RecordBatch.from_pylist(pending, schema))


def columns_of(row: dict[str, Any]) -> dict[str, Any]:
    """A stored row's other cells, by column name. Empty if the row was stored without them."""
    return dict(json.loads(row.get("columns") or "{}"))


def rows_of_predictions(records: Iterable[dict[str, Any]], path: Path, not_columns: Collection[str] = ()) -> Rows:
    """The test rows of stored predictions, written to a file. Each field but `not_columns` becomes a column."""
    rows = Rows(path)
    with row_writer(rows, WITH_COLUMNS) as write:
        for record in records:
            columns = {name: cell for name, cell in record.items() if name not in not_columns}
            write(record | {"key": source_key(record["source"]), "columns": json.dumps(columns)})
    return rows


def with_sources_from(rows: Rows, inputs: Inputs, folder: Path) -> Rows:
    """A copy of the rows in `folder`, with each source rebuilt from the columns that `inputs` names.

    This serves a model that was trained on other columns. A row that lacks those columns keeps its source. Every row
    keeps its key, by which it is paired with other systems' outputs.
    """
    rebuilt = Rows(folder / "rows.arrow")
    with row_writer(rebuilt, WITH_COLUMNS) as write:
        for row in rows:
            cells = columns_of(row)
            if all(isinstance(cell_at(cells, name), str | int | float) for name in inputs.columns):
                row["source"] = inputs.source(cells) or row["source"]
            write(row)
    return rebuilt
