"""Rows on disk: Arrow files that are read a batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

SPLITS = ("train", "validation", "test")

# `key` is a hash of the normalised source: it names a row from one run to the next.
SCHEMA = pa.schema([("key", pa.uint64()), ("source", pa.string()), ("targets", pa.list_(pa.string()))])


@dataclass(frozen=True)
class Rows:
    """One split, as an Arrow IPC file."""

    path: Path

    def __len__(self) -> int:
        return len(self.table())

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
