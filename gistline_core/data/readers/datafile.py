"""One of the user's files, as the format readers see it: its name, its settings and its text."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

import chardet

from gistline_core.config import DataSettings
from gistline_core.data.readers.limits import MAX_ROW_CHARACTERS, check_expansion
from gistline_core.errors import InputError, line_error

_BLOCK_BYTES = 2**16
_HEAD_BYTES = 4096
_WESTERN_LEAD = 0.002
_OTHER_LEAD = 0.02
"""How far chardet's confidence in an encoding must be ahead of the next. cp1252, the usual export, needs less."""
_UNUSED_ENCODINGS = ("hp-roman8", "mac-latin2")  # No export is in these, and they win on short cp1252 texts.
_C1_CONTROL = re.compile("[\x80-\x9f]")  # No text has these. ISO 8859 reads cp1252's quotes as such.
_CHANCE_CHARACTERS = 8
"""A line in another encoding may be valid UTF-8 by chance, but hardly with more non-ASCII characters than this."""
_NAME_THE_ENCODING = "Save it as UTF-8, or use --set data.encoding=NAME. For Western languages, Windows writes cp1252."


@dataclass
class DataFile:
    """A local copy of a file, with what a reader needs to decode it and to report on it."""

    name: str
    """The file's name in messages."""
    path: Path
    settings: DataSettings
    expected: tuple[tuple[str, ...], ...] = ()
    """Sets of column names that the caller can use. They tell a header from a title."""
    warnings: list[str] = field(default_factory=list)
    encoding: str | None = None
    """None until the file has been read as text."""
    own_columns: tuple[str, ...] = ()
    """The source column and then the target columns, where the format says which they are."""
    separator: str | None = None
    """What stands between the cells. None unless the file has been read as delimited text."""
    is_log: bool = False
    """Whether the records are known to be an LLM's logs."""

    def error(self, line: int | None, problem: str, fix: str) -> InputError:
        """An error that names the file, and the line unless it is None."""
        return line_error(self.name, line, f"{problem}.\n{fix}")

    def row_too_long(self, line: int) -> InputError:
        """The error for a line or record of more than `MAX_ROW_CHARACTERS`."""
        problem = f"the row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters"
        return self.error(line, problem, "Split it into several rows.")

    def warn(self, text: str) -> None:
        """Adds a warning about this file. The text must not quote the data: see `ReadingLog.warnings`."""
        self.warnings.append(f"{self.name}: {text}")

    @contextmanager
    def text(self, newline: str | None = "") -> Iterator[TextIO]:
        """A stream of the text after any byte-order mark. `newline` is that of `open`, and keeps line ends."""
        if self.encoding is None:
            self.encoding = self._find_encoding()
        with self._bytes() as stream, io.TextIOWrapper(stream, self.encoding, newline=newline) as text:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text

    def lines(self, newline: str = "") -> Iterator[str]:
        """The lines of the text, with their line ends."""
        with self.text(newline) as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_ROW_CHARACTERS:
                    raise self.row_too_long(number)
                yield line

    def head(self) -> bytes:
        """The file's first bytes."""
        with self._bytes() as stream:
            return stream.read(_HEAD_BYTES)

    @contextmanager
    def _bytes(self) -> Iterator[io.BufferedReader | gzip.GzipFile]:
        """A stream of the file's bytes, unpacked if they are gzipped."""
        try:
            with self.path.open("rb") as stream:
                is_gzipped = stream.peek(2).startswith(b"\x1f\x8b")
                yield gzip.GzipFile(fileobj=stream) if is_gzipped else stream
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self.error(None, f"the gzip data is damaged ({error})", "Fetch it again.") from error
        except OSError as error:
            raise self.error(None, f"cannot be read ({error.strerror})", "Check its permissions.") from error

    def _byte_lines(self) -> Iterator[bytes]:
        """The file's lines as bytes. A very long line comes in pieces."""
        packed_bytes = self.path.stat().st_size
        unpacked_bytes = 0
        with self._bytes() as stream:
            while block := stream.read(_BLOCK_BYTES) + stream.readline(_BLOCK_BYTES):
                unpacked_bytes += len(block)
                check_expansion(self.name, packed_bytes, unpacked_bytes)
                yield from block.splitlines(keepends=True)

    def _find_encoding(self) -> str:
        """The file's encoding: Unicode where it is that, else `data.encoding`, else chardet's."""
        head = self.head()
        detected = (chardet.detect(head)["encoding"] or "") if b"\0" in head else ""
        # ISO 2022 is written in ASCII with escape characters, so it passes for UTF-8.
        may_be_iso_2022 = self.settings.encoding and b"\x1b" in head and self._first_invalid_line("ascii") is None
        if detected.lower().startswith(("utf-16", "utf-32")):
            encoding = detected
        elif head.startswith(codecs.BOM_UTF8):
            encoding = "utf-8"
        elif not may_be_iso_2022 and self._first_invalid_line("utf-8") is None:
            return "utf-8"
        else:
            encoding = self.settings.encoding or self._legacy_encoding()
        if line := self._first_invalid_line(encoding):
            raise self.error(line, f"the text is not valid {encoding.upper()}", _NAME_THE_ENCODING)
        if encoding == self.settings.encoding and not encoding.lower().startswith("utf"):
            self._check_no_line_is_utf_8(encoding)
        return encoding

    def _check_no_line_is_utf_8(self, encoding: str) -> None:
        """Raises InputError at the first line that is UTF-8, which the encoding would garble."""
        number = 1
        for line in self._byte_lines():
            if _is_surely_utf_8(line, encoding):
                problem = f"this line is UTF-8, but other lines are not, so reading it as {encoding} would garble it"
                raise self.error(number, problem, "Put the lines of each encoding into a file of their own.")
            number += line.endswith((b"\n", b"\r"))

    def _first_invalid_line(self, encoding: str) -> int | None:
        """The number of the first line that the encoding cannot decode, or None."""
        line = 1
        try:
            "".encode(encoding)  # Refuses codecs that are not for text, such as hex.
            for text in codecs.iterdecode(self._byte_lines(), encoding):
                line += text.endswith(("\n", "\r"))
        except UnicodeError:
            return line
        except LookupError:
            raise self.error(None, f"the encoding {encoding!r} is unknown", _NAME_THE_ENCODING) from None
        return None

    def _legacy_encoding(self) -> str:
        """chardet's encoding for the lines that are not ASCII. Where it is not sure, the file is refused."""
        sample = b""
        for line in self._byte_lines():
            if line.isascii():
                continue
            if _is_valid_utf_8(line):
                return "utf-8"  # Any other encoding would garble this line.
            if len(sample) < chardet.DEFAULT_MAX_BYTES:
                sample += line

        guesses = chardet.detect_all(
            sample, ignore_threshold=True, prefer_superset=True, exclude_encodings=_UNUSED_ENCODINGS
        )
        best = guesses[0]
        if not best["encoding"]:
            raise self.error(None, f"not text, but {best['mime_type']}", "Correct its extension, or export it as CSV.")
        readings: dict[str, Any] = {}
        for guess in guesses:
            text = sample.decode(guess["encoding"] or "ascii", "replace")
            if not _C1_CONTROL.search(text):
                readings.setdefault(text, guess)
        ranked = list(readings.values()) or [best]
        lead = ranked[0]["confidence"] - max((guess["confidence"] for guess in ranked[1:]), default=0)
        # English seldom reaches chardet's threshold, so for cp1252 the lead is enough.
        if readings.get(sample.decode("cp1252", "replace")) is ranked[0] and lead > _WESTERN_LEAD:
            return "Windows-1252"
        if ranked[0]["confidence"] > chardet.MINIMUM_THRESHOLD and lead > _OTHER_LEAD:
            return str(ranked[0]["encoding"])
        example = _disputed_word(sample, [*(guess["encoding"] for guess in ranked[:2]), "Windows-1252"])
        raise self.error(None, f"the text is not UTF-8, and its encoding is unclear. {example}", _NAME_THE_ENCODING)


def _is_valid_utf_8(line: bytes) -> bool:
    return line.decode(errors="ignore").encode() == line


def _is_surely_utf_8(line: bytes, encoding: str) -> bool:
    """Whether a line of a file in this encoding is UTF-8, and not just by chance, as `Fuß…` in cp1252 is.

    Chance gives only a few characters, and hardly any that the encoding has a byte of its own for.
    """
    if line.isascii() or not _is_valid_utf_8(line):
        return False
    non_ascii = [character for character in line.decode() if not character.isascii()]
    has_own_byte = (len(character.encode(encoding, "ignore")) == 1 for character in non_ascii)
    return len(non_ascii) > _CHANCE_CHARACTERS or any(has_own_byte)


def _disputed_word(sample: bytes, encodings: list[str]) -> str:
    """A sentence that shows how the encodings read the word on which they differ most."""

    def spellings(word: bytes) -> dict[str, str]:
        first_encodings: dict[str, str] = {}
        for encoding in encodings:
            first_encodings.setdefault(word.decode(encoding, "replace")[:40], encoding)
        return first_encodings

    words = (word for word in re.split(rb'[\s,;"]+', sample) if not word.isascii())
    disputed = max(map(spellings, words), key=len)
    return "A word reads " + ", ".join(f"{word!r} in {encoding}" for word, encoding in list(disputed.items())[:3])
