"""Rows set aside as JSON Lines, a chunk a line, so that the input is read once."""

import base64
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeVar

import pyarrow as pa

# A resumed job, and a shard, start at a chunk's first row. So they form the same batches as one unbroken job.
CHUNK_ROWS = 256
_TYPED = "\0arrow"


@dataclass(frozen=True)
class Spool:
    """Such a file, to pass between steps."""

    path: Path

    def __iter__(self) -> Iterator[Any]:
        with self.path.open("rb") as file:
            yield from read_chunks(file)


def write_chunk(file: IO[bytes], chunk: list[Any]) -> None:
    file.write(json.dumps(chunk, default=_typed).encode() + b"\n")


def read_chunks(file: IO[bytes]) -> Iterator[Any]:
    file.seek(0)
    return (json.loads(line, object_hook=_untyped) for line in file)


def _typed(cell: Any) -> dict[str, str]:
    """A date, a decimal or bytes keeps its type, for Parquet."""
    batch = pa.record_batch({"cell": [cell]})
    return {_TYPED: base64.b64encode(batch.schema.serialize().to_pybytes() + batch.serialize().to_pybytes()).decode()}


def _untyped(cells: dict[str, Any]) -> Any:
    if _TYPED not in cells:
        return cells
    return pa.ipc.open_stream(base64.b64decode(cells[_TYPED])).read_next_batch()["cell"][0].as_py()


T = TypeVar("T")


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk
