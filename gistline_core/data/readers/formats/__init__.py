"""A reader for each file format. Each module lists its readers in `FORMATS`, with their extensions."""

from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.record import Record
from gistline_core.plugins import collect

Reader = Callable[[DataFile], Iterator[Record]]

READERS: dict[str, Reader] = {suffix: read for read, *suffixes in collect(__name__, "FORMATS") for suffix in suffixes}


def extension(name: str) -> str:
    """The lower-case extension that tells a file's format: `.csv` for `a.CSV.gz`."""
    return PurePosixPath(name.lower().removesuffix(".gz")).suffix
