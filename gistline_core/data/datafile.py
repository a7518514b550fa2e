"""One of the user's files, as the format readers see it."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TextIO

from gistline_core.config.data import DataSettings
from gistline_core.data.encoding import WINDOWS_1252, find_encoding
from gistline_core.data.limits import MAX_ROW_CHARACTERS, check_expansion
from gistline_core.errors import InputError

CHUNK_BYTES = 2**20


@dataclass
class DataFile:
    name: str
    """What messages call it."""
    path: Path
    settings: DataSettings
    expected: tuple[tuple[str, ...], ...] = ()
    """Sets of column names that the caller hopes for. They tell a header from a title."""
    warnings: list[str] = field(default_factory=list)

    def error(self, line: int | None, problem: str, fix: str) -> InputError:
        place = f"{self.name}, line {line}" if line else self.name
        return InputError(f"{place}: {problem}.\n{fix}")

    def warn(self, text: str) -> None:
        self.warnings.append(f"{self.name}: {text}")

    @cached_property
    def encoding(self) -> str:
        encoding = find_encoding(self.name, self._chunks, self.settings.encoding)
        if encoding == WINDOWS_1252 and not self.settings.encoding:
            self.warn("not UTF-8, so read as Windows-1252. If accents look wrong, set data.encoding.")
        return encoding

    @contextmanager
    def text(self, newline: str = "") -> Iterator[TextIO]:
        """The text after any byte-order mark, with its line ends as they are."""
        encoding = self.encoding
        with self._bytes() as stream, io.TextIOWrapper(stream, encoding, newline=newline) as text:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text

    def lines(self, newline: str = "") -> Iterator[str]:
        with self.text(newline) as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_ROW_CHARACTERS:
                    raise self.row_too_long(number)
                yield line

    def row_too_long(self, line: int) -> InputError:
        problem = f"the row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters"
        return self.error(line, problem, "Split it into several rows.")

    @contextmanager
    def _bytes(self) -> Iterator[io.BufferedReader | gzip.GzipFile]:
        try:
            with self.path.open("rb") as stream:
                yield gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(b"\x1f\x8b") else stream
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self.error(None, f"the gzip data is damaged ({error})", "Fetch it again.") from error
        except OSError as error:
            raise self.error(None, f"cannot be read ({error.strerror})", "Check its permissions.") from error

    def _chunks(self) -> Iterator[bytes]:
        packed, unpacked = self.path.stat().st_size, 0
        with self._bytes() as stream:
            while chunk := stream.read(CHUNK_BYTES):
                unpacked += len(chunk)
                check_expansion(self.name, packed, unpacked)
                yield chunk
