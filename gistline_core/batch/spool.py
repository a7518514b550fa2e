"""Spool files: rows set aside as JSON Lines, a chunk a line, so that the input is read only once."""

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
# The key of a JSON object that stands for a cell in Arrow's encoding.
_ARROW_KEY = "\0arrow"


@dataclass(frozen=True)
class Spool:
    """A spool file, to pass between steps. Iterating over it yields its chunks."""

    path: Path

    def __iter__(self) -> Iterator[Any]:
        with self.path.open("rb") as file:
            yield from read_chunks(file)


def write_chunk(file: IO[bytes], chunk: list[Any]) -> None:
    """Appends a chunk of rows to a spool file, as one line."""
    file.write(json.dumps(chunk, default=_encode_cell).encode() + b"\n")


def read_chunks(file: IO[bytes]) -> Iterator[Any]:
    """Each chunk of rows in a spool file, from the file's start."""
    file.seek(0)
    return (json.loads(line, object_hook=_decode_cell) for line in file)


def _encode_cell(cell: Any) -> dict[str, str]:
    """A JSON object that holds, in Arrow's encoding, a cell that JSON has no type for.

    A date, a decimal or bytes thus keeps its type, for Parquet.
    """
    batch = pa.record_batch({"cell": [cell]})
    stream = batch.schema.serialize().to_pybytes() + batch.serialize().to_pybytes()
    return {_ARROW_KEY: base64.b64encode(stream).decode()}


def _decode_cell(json_object: dict[str, Any]) -> Any:
    """The cell that `_encode_cell` made this object from. Any other object is returned as it is."""
    if _ARROW_KEY not in json_object:
        return json_object
    batch = pa.ipc.open_stream(base64.b64decode(json_object[_ARROW_KEY])).read_next_batch()
    return batch["cell"][0].as_py()


T = TypeVar("T")


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """The items in lists of `size`, in order. The last list may be shorter."""
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk
