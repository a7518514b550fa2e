"""One of the user's files, as the format readers see it: its name, its settings and its text."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TextIO

import chardet

from gistline_core.config import DataSettings
from gistline_core.data.readers.limits import MAX_ROW_CHARACTERS, check_expansion
from gistline_core.errors import InputError

_BLOCK_BYTES = 2**16
_HEAD_BYTES = 4096
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_MIN_LEAD = 0.002
"""The lead in chardet's confidence that decides between two readings. Below it, their order is noise."""
_UNUSED_ENCODINGS = ("hp-roman8", "mac-latin2")  # No export is in these, and they win on short cp1252 texts.
_WESTERN = "Windows-1252"
_C1_CONTROL = re.compile("[\x80-\x9f]")


class _Decoding(NamedTuple):
    """A text as one encoding reads it, with chardet's confidence in that encoding."""

    text: str
    encoding: str
    confidence: float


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

    def error(self, line: int | None, problem: str, fix: str) -> InputError:
        """An error that names the file, and the line unless it is None."""
        place = f"{self.name}, line {line}" if line else self.name
        return InputError(f"{place}: {problem}.\n{fix}")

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

    def _blocks(self) -> Iterator[bytes]:
        """The file's bytes, in blocks that end with a line, unless the line is very long."""
        packed_bytes = self.path.stat().st_size
        unpacked_bytes = 0
        with self._bytes() as stream:
            while block := stream.read(_BLOCK_BYTES) + stream.readline(_BLOCK_BYTES):
                unpacked_bytes += len(block)
                check_expansion(self.name, packed_bytes, unpacked_bytes)
                yield block

    def _byte_lines(self) -> Iterator[bytes]:
        for block in self._blocks():
            yield from block.splitlines(keepends=True)

    def _non_ascii_lines(self) -> Iterator[bytes]:
        return (line for line in self._byte_lines() if not line.isascii())

    def _non_ascii_sample(self) -> bytes:
        """The first lines that are not ASCII, and each later line that has a new byte value.

        A file may begin with megabytes of ASCII, and its last line may be the first on which two encodings differ.
        """
        sample = bytearray()
        seen = bytearray(range(128))
        for line in self._non_ascii_lines():
            new_values = set(line.translate(None, seen))
            if new_values or len(sample) < chardet.DEFAULT_MAX_BYTES:
                sample += line
                seen.extend(new_values)
        return bytes(sample)

    def _find_encoding(self) -> str:
        """An encoding in which the whole file is valid: UTF-8, else `data.encoding`, else chardet's."""
        named = self.settings.encoding
        if named:
            _check_encoding_name(named)
        head = next(self._blocks(), b"")[:_HEAD_BYTES]
        is_utf_8 = self._is_valid("utf-8")
        # UTF-16 without a mark, and ISO-2022, can pass for UTF-8: the one with zero bytes, the other as ASCII.
        if is_utf_8 and b"\0" not in head and (not named or any(self._non_ascii_lines())):
            return "utf-8"
        if named and not head.startswith(_BYTE_ORDER_MARKS):
            return self._validated(named)

        detected = chardet.detect(head)
        encoding = detected["encoding"] or ""
        if encoding.lower().startswith(("utf-8", "utf-16", "utf-32")):
            return self._validated(encoding)
        if is_utf_8:
            return "utf-8"
        if not encoding:
            fix = "Correct its extension, or export it as CSV."
            raise self.error(None, f"not text, but {detected['mime_type']}", fix)
        if any(map(_is_utf_8, self._non_ascii_lines())):  # The file mixes UTF-8 with another encoding.
            raise self._invalid_text("utf-8")
        return self._validated(self._legacy_encoding())

    def _legacy_encoding(self) -> str:
        """chardet's encoding for a file that is not Unicode. Where chardet is not sure, the file is refused."""
        sample = self._non_ascii_sample()
        decodings = _ranked_decodings(sample)
        if not decodings:
            raise self._invalid_text("utf-8")
        if not _is_sure(decodings):
            problem = f"the text is not UTF-8, and its encoding is unclear. {_example(decodings[:3], sample)}"
            fix = "Save it as UTF-8, or use --set data.encoding=NAME. For Western languages, Windows writes cp1252."
            raise self.error(None, problem, fix)
        return decodings[0].encoding

    def _is_valid(self, encoding: str) -> bool:
        try:
            for _ in codecs.iterdecode(self._blocks(), encoding):
                pass
        except UnicodeError:
            return False
        return True

    def _validated(self, encoding: str) -> str:
        """The encoding itself. A file that is not valid in it is refused."""
        if not self._is_valid(encoding):
            raise self._invalid_text(encoding)
        return encoding

    def _invalid_text(self, encoding: str) -> InputError:
        """The error that names the first line that is not valid in the encoding."""
        line_feeds = carriage_returns = 0
        with suppress(UnicodeError):
            for text in codecs.iterdecode(self._byte_lines(), encoding):
                line_feeds += text.count("\n")
                carriage_returns += text.count("\r")
        line = max(line_feeds, carriage_returns) + 1
        fix = "Save the whole file as UTF-8. If all of it is in one other encoding, use --set data.encoding=NAME."
        return self.error(line, f"the text is not valid {encoding.upper()}", fix)


def _check_encoding_name(encoding: str) -> None:
    try:
        "".encode(encoding)  # Refuses codecs that are not for text, such as hex.
    except LookupError:
        raise InputError(f"data.encoding: {encoding!r} is unknown. Try utf-8, utf-16 or cp1252.") from None


def _is_utf_8(line: bytes) -> bool:
    try:
        line.decode()
    except UnicodeDecodeError:
        return False
    return True


def _ranked_decodings(sample: bytes) -> list[_Decoding]:
    """The different texts that chardet takes the sample for, best first, without those with control characters."""
    candidates = chardet.detect_all(
        sample,
        ignore_threshold=True,
        max_bytes=len(sample),
        prefer_superset=True,
        exclude_encodings=_UNUSED_ENCODINGS,
        no_match_encoding=None,
    )
    western_text = sample.decode(_WESTERN, "replace")
    by_text: dict[str, _Decoding] = {}
    for candidate in candidates:
        if encoding := candidate["encoding"]:
            text = sample.decode(encoding, "replace")
            name = _WESTERN if text == western_text else encoding  # Many encodings agree on é and ü.
            by_text.setdefault(text, _Decoding(text, name, candidate["confidence"]))
    return [decoding for decoding in by_text.values() if not _C1_CONTROL.search(decoding.text)]


def _is_sure(decodings: list[_Decoding]) -> bool:
    """Whether the best decoding is clearly ahead of the next, and reaches chardet's own threshold.

    A line or two rarely reaches the threshold, so for cp1252, which most exports are in, the lead is enough.
    """
    best, *rivals = decodings
    if rivals and best.confidence - rivals[0].confidence < _MIN_LEAD:
        return False
    return best.confidence > chardet.MINIMUM_THRESHOLD or best.encoding == _WESTERN


def _example(decodings: list[_Decoding], sample: bytes) -> str:
    """A sentence that shows, in each encoding, the first word on which the two best disagree."""
    encodings = [decoding.encoding for decoding in decodings]
    words = [word for word in re.split(rb'[\s,;"]+', sample) if not word.isascii()]
    disputed = (word for word in words if len({word.decode(encoding, "replace") for encoding in encodings[:2]}) > 1)
    word = next(disputed, words[0])
    return "A word reads " + ", ".join(f"{word.decode(name, 'replace')[:40]!r} in {name}" for name in encodings)
