"""Line-aligned files, such as train.en and train.de: each file is a column."""

from collections.abc import Iterator
from itertools import zip_longest

from gistline_core.data.datafile import DataFile
from gistline_core.data.formats import plain
from gistline_core.data.record import Record
from gistline_core.errors import InputError


def read(columns: dict[str, DataFile]) -> Iterator[Record]:
    for number, lines in enumerate(zip_longest(*map(plain.lines, columns.values())), 1):
        if None in lines and any(line and line.strip() for line in lines):
            counts = (f"{file.name} has {sum(1 for _ in plain.lines(file)):,}" for file in columns.values())
            raise InputError(
                f"Line-aligned files need the same number of lines, but {' and '.join(counts)}.\n"
                "Find the line that is missing or broken in two."
            )
        yield Record(number, dict(zip(columns, lines, strict=True)))
