"""Writes rows to an Arrow file, a batch at a time."""

from pathlib import Path
from typing import Any, Self

import pyarrow as pa

BATCH_ROWS = 1000
BATCH_CHARACTERS = 8_000_000


class RowWriter:
    """Where a batch ends depends on the rows alone, so the same rows give the same bytes."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self._schema = schema
        self._file = pa.OSFile(str(path), "wb")
        self._writer = pa.ipc.new_file(self._file, schema)
        self._pending: list[tuple[Any, ...]] = []
        self._characters = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file, self._writer:
            self._flush()

    def add(self, key: int, source: str, targets: list[str], *more: object) -> None:
        self._pending.append((key, source, targets, *more))
        self._characters += len(source) + sum(map(len, targets))
        if len(self._pending) == BATCH_ROWS or self._characters >= BATCH_CHARACTERS:
            self._flush()

    def _flush(self) -> None:
        if self._pending:
            self._writer.write_batch(pa.record_batch(list(zip(*self._pending, strict=True)), self._schema))
        self._pending, self._characters = [], 0
