"""Rows on disk: Arrow files that are read a batch at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

BATCH_ROWS = 1000
BATCH_CHARACTERS = 8_000_000

# `key` is a hash of the normalised source: it names a row from one run to the next.
SCHEMA = pa.schema([("key", pa.uint64()), ("source", pa.string()), ("targets", pa.list_(pa.string()))])


@dataclass(frozen=True)
class Rows:
    """One split, as an Arrow IPC file."""

    path: Path

    def __len__(self) -> int:
        return len(self.table())

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (row for batch in self.batches() for row in batch.to_pylist())

    def keys(self) -> NDArray[np.uint64]:
        return np.fromiter((key for batch in self.batches() for key in batch["key"].to_pylist()), np.uint64)

    def table(self) -> pa.Table:
        """All rows, mapped into memory rather than read."""
        return pa.ipc.open_file(pa.memory_map(str(self.path))).read_all()

    def batches(self) -> Iterator[pa.RecordBatch]:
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


@contextmanager
def row_writer(rows: Rows, schema: pa.Schema = SCHEMA) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Where a batch ends depends on the rows alone, so the same rows give the same bytes."""
    pending: list[dict[str, Any]] = []
    characters = 0

    def write(row: dict[str, Any]) -> None:
        nonlocal characters
        pending.append(row)
        characters += len(row["source"]) + sum(map(len, row["targets"]))
        if len(pending) == BATCH_ROWS or characters >= BATCH_CHARACTERS:
            writer.write_batch(pa.RecordBatch.from_pylist(pending, schema))
            pending[:], characters = [], 0

    with pa.OSFile(str(rows.path), "wb") as file, pa.ipc.new_file(file, schema) as writer:
        yield write
        if pending:
            writer.write_batch(pa.RecordBatch.from_pylist(pending, schema))
