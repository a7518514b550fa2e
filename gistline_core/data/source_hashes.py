"""The keys that tell whether two sources are the same. Stored models hold these keys, so the rules must not change."""

import unicodedata

import regex
import xxhash

# Marks are punctuation, separators and control characters.
_ASCII_MARKS = bytes(code for code in range(128) if unicodedata.category(chr(code))[0] in "PC")
_MARKS_TO_SPACES = bytes.maketrans(_ASCII_MARKS, b" " * len(_ASCII_MARKS))
_OTHER_MARKS = regex.compile(r"[[^\x00-\x7f]&&[\p{P}\p{Z}\p{Cc}\p{Cf}]]", regex.VERSION1)


def normalise(text: str) -> bytes:
    """The words of a text as UTF-8, without case, punctuation or differences in spacing and Unicode form.

    A text of nothing but punctuation keeps its punctuation.
    """
    folded = unicodedata.normalize("NFKC", text).casefold()
    # Translating bytes is many times faster than a pattern, which only other characters need.
    unmarked = folded if folded.isascii() else _OTHER_MARKS.sub(" ", folded)
    words = unmarked.encode().translate(_MARKS_TO_SPACES).split()
    return b" ".join(words or folded.encode().split())


def source_key(text: str) -> int:
    """A 64-bit hash of the normalised text."""
    return xxhash.xxh3_64_intdigest(normalise(text))
