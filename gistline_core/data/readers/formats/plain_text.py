"""Plain text: a row a line. Of line-aligned files, such as train.en and train.de, each is a column."""

from collections.abc import Iterator
from itertools import zip_longest

from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.record import Record
from gistline_core.errors import InputError

_SEARCHED_CHARACTERS = 2**20


def text_lines(file: DataFile) -> Iterator[str]:
    """The lines of a file, without their line ends."""
    with file.text() as text:
        start = text.read(_SEARCHED_CHARACTERS)
    # One mark ends all lines, since a lone \r or U+2028 in one of two aligned files would shift all that follows.
    for line in file.lines(newline="\r" if "\r" in start and "\n" not in start else "\n"):
        yield line.removesuffix("\n").removesuffix("\r")


def read(file: DataFile) -> Iterator[Record]:
    """A record for each line, with the one cell `text`."""
    for number, line in enumerate(text_lines(file), 1):
        yield Record(number, {"text": line})


def read_aligned(columns: dict[str, DataFile]) -> Iterator[Record]:
    """A record for each line number, with a cell from each column's file. Only blank lines may be left over."""
    for number, lines in enumerate(zip_longest(*map(text_lines, columns.values())), 1):
        if None in lines and any(line and line.strip() for line in lines):
            counts = (f"{file.name} has {sum(1 for _ in text_lines(file)):,}" for file in columns.values())
            raise InputError(
                f"Line-aligned files need the same number of lines, but {' and '.join(counts)}.\n"
                "Find the line that is missing or broken in two."
            )
        yield Record(number, dict(zip(columns, lines, strict=True)))
