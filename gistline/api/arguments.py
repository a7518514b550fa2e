from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gistline_core.data.readers.in_memory import save_as_files

Settings = Mapping[str, Any] | None
"""Dotted keys and their values, like `--set`."""


@contextmanager
def as_path(data: Any) -> Iterator[Any]:
    """A path as it is; a DataFrame, a Dataset or records as temporary files."""
    with TemporaryDirectory(prefix="gistline-") as folder:
        yield data if isinstance(data, str | PathLike | None) else save_as_files(data, Path(folder))
