"""Plain text: a row a line."""

from collections.abc import Iterator

from gistline_core.data.datafile import DataFile
from gistline_core.data.record import Record


def lines(file: DataFile) -> Iterator[str]:
    # Only \n ends a line: a lone \r or U+2028 in one of two aligned files would shift all that follows.
    for line in file.lines(newline="\n"):
        yield line.removesuffix("\n").removesuffix("\r")


def read(file: DataFile) -> Iterator[Record]:
    for number, line in enumerate(lines(file), 1):
        yield Record(number, {"text": line})
