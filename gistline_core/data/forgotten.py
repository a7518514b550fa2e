"""Recognises forgotten texts by their hashes, and leaves out the rows that hold one.

The hashes are stored, so the rules for words and hashing must not change.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import regex
import xxhash
from pydantic import BaseModel

from gistline_core.data.readers import ReadingLog, Row
from gistline_core.data.source_hashes import source_key
from gistline_core.errors import InputError

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_WORD = regex.compile(rf"{_UNSPACED}|[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]+", regex.VERSION1)
_OPENING_WORDS = 4
_OPENING_HASHES = 2**24  # too few to tell which words a text began with


def words_of(text: str) -> list[str]:
    """A text's words, without case, punctuation or Unicode form. In scripts without spaces, each character is one."""
    return list(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def texts_in(cells: Any) -> Iterator[str]:
    """Yields each text in the cells, however deeply it is nested. A whole number, such as a phone number, is one."""
    if isinstance(cells, Mapping):
        cells = list(cells.values())
    if isinstance(cells, list | tuple):
        for cell in cells:
            yield from texts_in(cell)
    elif type(cells) is int or isinstance(cells, str):
        yield str(cells)


class HashedText(NamedTuple):
    """What is kept of a forgotten text: enough to find it inside another text."""

    opening: int
    """A short hash of its first words, which shows where it may start."""
    length: int
    """Its number of words."""
    digest: int

    @classmethod
    def of(cls, text: str) -> Self:
        words = words_of(text)
        return cls(_hash(words[:_OPENING_WORDS]) % _OPENING_HASHES, len(words), _hash(words))


class Forgotten(BaseModel):
    """The hashes of some forgotten texts, and the keys of the stored rows that held them."""

    texts: set[HashedText] = set()
    row_keys: set[int] = set()

    def __or__(self, other: "Forgotten") -> "Forgotten":
        return Forgotten(texts=self.texts | other.texts, row_keys=self.row_keys | other.row_keys)

    def covers(self, source: str, other_cells: Any) -> bool:
        """Whether a row is forgotten: its source is that of a forgotten row, or a cell holds a forgotten text."""
        return source_key(source) in self.row_keys or any(map(self.found_in, texts_in([source, other_cells])))

    def found_in(self, text: str) -> bool:
        """Whether the words of a forgotten text occur in this one, in order and with none between them."""
        return any(self._occurrences(text))

    def taken_out(self, text: str) -> str:
        """The text without the words of any forgotten text that it holds."""
        found = {word for occurrence in self._occurrences(text) for word in occurrence}
        return str(_WORD.sub(lambda word: word[0] if found.isdisjoint(words_of(word[0])) else "", text))

    def _occurrences(self, text: str) -> Iterator[list[str]]:
        """Yields the words of each forgotten text in this one."""
        words = words_of(text)
        for width, lengths_by_opening in self._lengths.items():
            for start in range(len(words) - width + 1):
                opening = _hash(words[start : start + width]) % _OPENING_HASHES
                for length in lengths_by_opening.get(opening, ()):
                    if (opening, length, _hash(words[start : start + length])) in self.texts:
                        yield words[start : start + length]

    @cached_property
    def _lengths(self) -> dict[int, dict[int, set[int]]]:
        """The texts' lengths, by the number of words in their opening and then by its hash."""
        lengths: dict[int, dict[int, set[int]]] = {}
        for text in self.texts:
            lengths.setdefault(min(text.length, _OPENING_WORDS), {}).setdefault(text.opening, set()).add(text.length)
        return lengths


def without_forgotten(
    rows: Iterable[tuple[str, Row]], forgotten: Forgotten, reading: ReadingLog
) -> Iterator[tuple[str, Row]]:
    """The pairs of split and row, without the forgotten rows, which are counted in `reading`.

    Raises InputError if no row remains.
    """
    any_remains = False
    for split, row in rows:
        if forgotten.covers(row.source, [row.targets, row.columns]):
            reading.leave_out("forgotten", row.file, row.line)
        else:
            any_remains = True
            yield split, row
    if not any_remains:
        raise InputError(
            "Every row holds a text that was forgotten.\nTake that text out of the data, or give other data."
        )


def _hash(words: Sequence[str]) -> int:
    """A 64-bit hash of a run of words."""
    return xxhash.xxh3_64_intdigest(" ".join(words).encode())
