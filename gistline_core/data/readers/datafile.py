"""One of the user's files, as the format readers see it."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TextIO

import chardet

from gistline_core.config import DataSettings
from gistline_core.data.readers.limits import MAX_ROW_CHARACTERS, check_expansion
from gistline_core.errors import InputError

_EVIDENCE = re.compile(rb"[\x80-\xff]|(?:\0.){4}", re.DOTALL)
_WESTERN_PRIOR = 0.01  # A few words leave chardet near a tie between the Latin code pages.
_SOME_UTF_8 = re.compile(rb"\xc3[\x80-\xbf]|\xe2\x80[\x80-\xbf]")


@dataclass
class DataFile:
    name: str
    """What messages call it."""
    path: Path
    settings: DataSettings
    expected: tuple[tuple[str, ...], ...] = ()
    """Sets of column names that the caller hopes for. They tell a header from a title."""
    warnings: list[str] = field(default_factory=list)
    encoding: str | None = None
    """Known once the file has been read as text."""
    own_columns: tuple[str, ...] = ()
    """The source and then the targets, where the format says which they are."""

    def error(self, line: int | None, problem: str, fix: str) -> InputError:
        place = f"{self.name}, line {line}" if line else self.name
        return InputError(f"{place}: {problem}.\n{fix}")

    def warn(self, text: str) -> None:
        self.warnings.append(f"{self.name}: {text}")

    @contextmanager
    def text(self, newline: str | None = "") -> Iterator[TextIO]:
        """The text after any byte-order mark, with its line ends as they are."""
        self.encoding = self.encoding or self._decodable(self._chosen_encoding())
        with self._bytes() as stream, io.TextIOWrapper(stream, self.encoding, newline=newline) as text:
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

    def _pieces(self) -> Iterator[bytes]:
        """Lines, or parts of long ones."""
        packed, unpacked = self.path.stat().st_size, 0
        with self._bytes() as stream:
            while piece := stream.readline(4096):
                check_expansion(self.name, packed, unpacked := unpacked + len(piece))
                yield piece

    def _chosen_encoding(self) -> str:
        """chardet reads only a beginning, so it is given the first lines and then those that are not plain ASCII."""
        telling = (piece for number, piece in enumerate(self._pieces()) if number < 20 or _EVIDENCE.search(piece))
        sample = b"".join(islice(telling, 2000))
        if self.settings.encoding and not sample.startswith((codecs.BOM_UTF8, codecs.BOM_LE, codecs.BOM_BE)):
            return self.settings.encoding
        if not _EVIDENCE.search(sample):
            return "utf-8"
        ranked = chardet.detect_all(sample, True, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
        found = max(ranked, key=lambda one: one["confidence"] + _WESTERN_PRIOR * (one["encoding"] == "Windows-1252"))
        encoding = found["encoding"] or ""
        if encoding.startswith("Windows-125") and _SOME_UTF_8.search(sample):
            return "utf-8"  # Where a file mixes two encodings, this refuses it at the line, instead of garbling it.
        if not encoding:
            raise self.error(None, f"not text, but {found['mime_type']}", "Correct its extension, or export it as CSV.")
        if not encoding.lower().startswith("utf"):
            word = next((word for word in sample.decode(encoding, "replace").split() if not word.isascii()), "")
            self.warn(f"not UTF-8, so read as {encoding}. If {word[:40]!r} looks wrong, set data.encoding.")
        return encoding

    def _decodable(self, encoding: str) -> str:
        line = 1
        try:
            "".encode(encoding)  # Refuses codecs that are not for text, such as hex.
            for text in codecs.iterdecode(self._pieces(), encoding):
                line += text.count("\n")
        except LookupError:
            raise InputError(f"data.encoding: {encoding!r} is unknown. Try utf-8, utf-16 or cp1252.") from None
        except UnicodeError:
            fix = "Save the whole file as UTF-8, or name its encoding, as in --set data.encoding=cp1251."
            raise self.error(line, f"the text is not valid {encoding.upper()}", fix) from None
        return encoding
