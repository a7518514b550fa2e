"""Files as tables of records, whatever their format or place."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from gistline_core.config import DataSettings
from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.formats import READERS, Reader, delimited, extension, json_records, plain_text
from gistline_core.data.readers.paths import first_bytes, is_archive, local_copy, shown
from gistline_core.data.readers.record import Record

NAME_THE_PAIR = (
    "For files that go in pairs, give their folder, and the two words by which their names differ, "
    "such as --set data.source=en --set data.target=de."
)
Opened = Iterator[tuple[DataFile, Iterator[Record]]]
NOT_TEXT = {".xls", ".xlsb", ".ods", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".pkl", ".pickle"}
HEAD_BYTES = 2**18
_BATCH_LINE = re.compile(rb'(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*\{[^\r\n]*"custom_id"\s*:')


@dataclass(frozen=True)
class Table:
    """One file, or line-aligned files that are a column each."""

    paths: tuple[str, ...]
    aligned_columns: tuple[str, ...] = ()
    """For line-aligned files, the column of each path."""
    card_settings: dict[str, Any] = field(default_factory=dict)
    """The reading settings that a Hub dataset's card states. The user's own come first."""

    @property
    def name(self) -> str:
        """The table's name in messages, without the secrets of a URL."""
        return " + ".join(map(shown, self.paths))

    @property
    def first_file(self) -> str:
        """The path that identifies the table."""
        return self.paths[0]

    @contextmanager
    def opened(self, settings: DataSettings, expected: tuple[tuple[str, ...], ...], warnings: list[str]) -> Opened:
        """The first file, and all records, also those marked as left out. `expected` is as in `DataFile`."""
        settings = settings.model_copy(update=self.card_settings | settings.model_dump(exclude_none=True))
        with ExitStack() as stack:
            files = [
                DataFile(shown(path), stack.enter_context(local_copy(path)), settings, expected, warnings)
                for path in self.paths
            ]
            if self.aligned_columns:
                files[0].own_columns = self.aligned_columns
                yield files[0], plain_text.read_aligned(dict(zip(self.aligned_columns, files, strict=True)))
            else:
                read = _reader(files[0])
                yield files[0], read(files[0])


def is_batch_file(path: str) -> bool:
    """Whether a file starts with a line of a batch. A download, such as `file-abc`, has no extension to show that."""
    head = None if is_archive(path) or extension(path) in NOT_TEXT else first_bytes(path, HEAD_BYTES)
    return bool(head and _BATCH_LINE.match(head.replace(b"\0", b"")))  # UTF-16 has a zero in each letter.


def _reader(file: DataFile) -> Reader:
    """The reader for the file's extension, else for a batch, delimited or plain text. Other formats are refused."""
    suffix = extension(file.name)
    if suffix in READERS:
        return READERS[suffix]
    if is_batch_file(str(file.path)):
        return json_records.read_lines
    needs_columns = any(len(columns) > 1 for columns in file.expected)
    if file.settings.separator or (needs_columns and suffix == ".txt"):  # As Excel saves tab-separated text.
        return delimited.read
    if needs_columns or suffix in NOT_TEXT:
        problem = f"gistline does not read {suffix} files as a table" if suffix else "the name has no extension"
        raise file.error(None, problem, f"Use one of {', '.join(READERS)}. {NAME_THE_PAIR}")
    return plain_text.read
