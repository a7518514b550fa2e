"""A stream that can be read twice, for decisions that depend on every row."""

import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Replayable(Generic[Item]):
    """Items in a temporary file, so that a pipe or a download is read once and memory stays flat."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._file = tempfile.TemporaryFile(prefix="gistline-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._count = 0
        for item in items:
            pickle.dump(item, self._file)
            self._count += 1

    def __iter__(self) -> Iterator[Item]:
        self._file.seek(0)
        for _ in range(self._count):
            yield pickle.load(self._file)
