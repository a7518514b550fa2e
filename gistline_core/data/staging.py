"""Rows on disk between reading and the final files, each with the place that it came from."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gistline_core.data.keys import source_key
from gistline_core.data.reading import Row
from gistline_core.data.rows import SCHEMA, SPLITS, Rows, Splits
from gistline_core.data.writing import RowWriter
from gistline_core.progress import progress_bar

STAGED_SCHEMA = pa.schema([*SCHEMA, ("file", pa.string()), ("line", pa.int64())])


def stage(rows: Iterable[tuple[str, Row]], split_of: Callable[[int], str], folder: Path) -> Splits:
    """Writes each row to its split. `split_of` gives that of a training row from its key."""
    folder.mkdir(exist_ok=True)
    staged = Splits(folder)
    with ExitStack() as stack, progress_bar("Reading") as bar:
        writers = {name: stack.enter_context(RowWriter(staged[name].path, STAGED_SCHEMA)) for name in SPLITS}
        for given, row in rows:
            key = source_key(row.source)
            split = split_of(key) if given == "train" else given
            writers[split].add(key, row.source, row.targets, row.file, row.line)
            bar.update()
    return staged


def keys_of(rows: Rows) -> NDArray[np.uint64]:
    return np.fromiter((key for batch in rows.batches() for key in batch["key"].to_pylist()), np.uint64)


def selected(rows: Rows, chosen: Iterable[bool] | None = None) -> Iterator[tuple[int, Row]]:
    """The chosen rows, or all of them, with their keys."""
    every = (
        (key, Row(*fields))
        for batch in rows.batches()
        for key, *fields in zip(*(batch[name].to_pylist() for name in ("key", *Row._fields)), strict=True)
    )
    return every if chosen is None else compress(every, chosen)
