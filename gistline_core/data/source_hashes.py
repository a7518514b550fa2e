"""What makes two sources the same one. Stored models hold these keys, so the rules must not change."""

import unicodedata

import regex
import xxhash

_ASCII_MARKS = bytes(code for code in range(128) if unicodedata.category(chr(code))[0] in "PC")
_MARKS_TO_SPACES = bytes.maketrans(_ASCII_MARKS, b" " * len(_ASCII_MARKS))
_OTHER_MARKS = regex.compile(r"[[^\x00-\x7f]&&[\p{P}\p{Z}\p{Cc}\p{Cf}]]", regex.VERSION1)


def normalise(text: str) -> bytes:
    """The words of a text, without case, punctuation or differences in spacing and Unicode form."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    # Translating bytes is many times faster than a pattern, which only other characters need.
    unmarked = folded if folded.isascii() else _OTHER_MARKS.sub(" ", folded)
    return b" ".join(unmarked.encode().translate(_MARKS_TO_SPACES).split() or folded.encode().split())


def source_key(text: str) -> int:
    return xxhash.xxh3_64_intdigest(normalise(text))
