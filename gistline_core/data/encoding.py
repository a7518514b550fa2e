"""Which encoding a text file is in."""

import codecs
import re
from collections.abc import Callable, Iterator

from gistline_core.errors import InputError

Chunks = Callable[[], Iterator[bytes]]

WINDOWS_1252 = "cp1252"
# UTF-32 comes first, as its little-endian mark begins with that of UTF-16.
BYTE_ORDER_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8": (codecs.BOM_UTF8,),
}
BINARY_STARTS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    b"PAR1\x15": "a Parquet file",
    b"%PDF-": "a PDF",
}


def find_encoding(name: str, chunks: Chunks, given: str | None) -> str:
    """An encoding in which the whole file decodes."""
    head = next(chunks(), b"")
    for start, kind in BINARY_STARTS.items():
        if head.startswith(start):
            raise InputError(f"{name} is {kind}, not text.\nCorrect its extension, or export it as CSV.")
    declared = _marked(head) or given or _unmarked_utf16(head)
    encoding = declared or "utf-8"
    line = _first_bad_line(chunks, encoding)
    if line is None:
        return encoding
    if not declared and all(map(_looks_western, chunks())) and not _first_bad_line(chunks, WINDOWS_1252):
        return WINDOWS_1252
    raise InputError(
        f"{name}, line {line}: the text is not valid {encoding.upper()}.\n"
        "Save the whole file as UTF-8, or name its encoding, as in --set data.encoding=cp1251."
    )


def _marked(head: bytes) -> str | None:
    return next((encoding for encoding, marks in BYTE_ORDER_MARKS.items() if head.startswith(marks)), None)


def _unmarked_utf16(head: bytes) -> str | None:
    if re.match(rb"(?:[^\0]\0){4}", head):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"(?:\0[^\0]){4}", head) else None


def _first_bad_line(chunks: Chunks, encoding: str) -> int | None:
    line = 1
    try:
        "".encode(encoding)  # Refuses codecs that are not for text, such as hex.
        decoder = codecs.getincrementaldecoder(encoding)()
        for chunk in chunks():
            line += decoder.decode(chunk).count("\n")
        decoder.decode(b"", final=True)
    except LookupError:
        raise InputError(f"data.encoding: {encoding!r} is unknown. Try utf-8, utf-16 or cp1252.") from None
    except UnicodeDecodeError as error:
        return line + error.object[: error.start].decode(encoding, "replace").count("\n")
    except UnicodeError:
        return line
    return None


def _looks_western(chunk: bytes) -> bool:
    """Nearly any bytes decode as Windows-1252, so rule out other alphabets and damaged UTF-8."""
    other_alphabet = re.search(rb"[\xc0-\xff]{4}|(?:[\xc0-\xff][\x80-\xff]){3}|\0", chunk)
    some_utf8 = re.search(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]|\xf0\x9f", chunk)
    return not other_alphabet and not some_utf8
