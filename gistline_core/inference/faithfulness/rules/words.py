"""The words of a text, each with what its place says about its capital."""

from collections.abc import Iterator
from typing import NamedTuple

import regex

from ...sentences import sentence_spans
from ..folding import folded
from .lexicon import FUNCTION_WORDS

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
# After these a word has a capital because it opens something: a label's text, a quotation, an item or a table's cell.
_OPENING_MARK = regex.compile(r"""[:;|•“‘—…]|\s[-–"']|[.)] """)
_LABEL_END = regex.compile(r"[*_]{0,3}:|[*_]{2} [-–—]")
_LOWER_IN_TITLES = ("a", "an", "and", "as", "at", "by", "for", "from", "in", "of", "on", "or", "the", "to", "with")
_LONGEST_LABEL = 6
_SHORTEST_HEADLINE = 4  # fewer words with capitals, before a full stop, may be one name


class Word(NamedTuple):
    """A word in a text."""

    start: int
    written: str
    folded: str
    gap: str
    """What separates it from the word before it in the sentence."""
    opens: bool
    """Whether it opens a sentence, a quotation or an item, where any word has a capital."""
    in_heading: bool = False
    """Whether it is in a heading, a label or a sentence in Title Case, where any word has a capital too."""

    @property
    def end(self) -> int:
        """The offset after its last letter."""
        return self.start + len(self.written)

    @property
    def has_capital(self) -> bool:
        """Whether its first letter is a capital."""
        return self.written[0].isupper()


def sentences_of(text: str) -> Iterator[list[Word]]:
    """The words of each of the text's sentences."""
    for start, end in sentence_spans(text):
        words: list[Word] = []
        for match in _WORD.finditer(text, start, end):
            gap = text[words[-1].end if words else start : match.start()]
            opens = not words or (gap not in (" ", ". ") and bool(_OPENING_MARK.search(gap)))
            words.append(Word(match.start(), match[0], folded(match[0]), gap, opens))
        size = _heading_size(words, text, is_finished=text[end - 1] == ".")
        yield [word._replace(in_heading=True) for word in words[:size]] + words[size:]


def _heading_size(words: list[Word], text: str, is_finished: bool) -> int:
    """How many of a sentence's first words are a heading: all of it, a label before a colon, or none."""
    label_size = 0
    for size, word in enumerate(words, 1):
        if not (word.has_capital or word.folded in FUNCTION_WORDS or word.gap in ("-", "'", "’")):
            return label_size
        if size <= _LONGEST_LABEL and _LABEL_END.match(text, word.end):
            label_size = size

    # "It was Bob Stone" is no heading: Title Case leaves only the shortest words in lower case.
    is_title_case = all(word.has_capital or word.folded in _LOWER_IN_TITLES or word.gap != " " for word in words)
    is_list = any("," in word.gap for word in words)
    is_headline = sum(word.has_capital for word in words) >= _SHORTEST_HEADLINE and not is_list
    return len(words) if is_title_case and (is_headline or not is_finished) and not label_size else label_size
