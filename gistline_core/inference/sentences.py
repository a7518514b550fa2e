"""Splits a text into sentences, by rules that need no download, and into groups of sentences that fit a model."""

import re
from collections.abc import Iterator

from .vocabulary import Vocabulary

_BOUNDARY = re.compile(
    r"""
    (?<![.!?]) [.!?]+ ["')\]”’»]* (?=\s)   # a stop, perhaps inside quotes, before a space
    | [。！？।]+ [」』”]*                    # stops that need no space after them
    | \n
    """,
    re.VERBOSE,
)
_ABBREVIATION = re.compile(
    r"(?<![\w'’])(?:[A-Z]|(?i:(?:[a-z]\.)+[a-z]|mrs?|ms|dr|prof|st|vs|al|cf|fig|eq|approx|inc|ltd|jr))\.$"
)
_ABBREVIATION_WINDOW = 12  # how many characters before a boundary are searched for an abbreviation
_ORDINAL = re.compile(r"(?<![\w.,:])\d{1,2}\.$")


def split_sentences(text: str) -> list[str]:
    """The text's sentences, without the whitespace around them."""
    return [text[start:end] for start, end in sentence_spans(text)]


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and end offset of each sentence, without the whitespace around it.

    A lower-case word may start a sentence, because untuned T5 writes that way.
    """
    start = 0
    for end in _sentence_ends(text):
        padded = text[start:end]
        if sentence := padded.strip():
            first = end - len(padded.lstrip())
            yield first, first + len(sentence)
        start = end


def _sentence_ends(text: str) -> Iterator[int]:
    """The offset after each stop or line break that does not end an abbreviation, and last the text's length."""
    start = 0
    for boundary in _BOUNDARY.finditer(text):
        end = boundary.end()
        if not _ABBREVIATION.search(text, max(start, end - _ABBREVIATION_WINDOW), end):
            yield end
            start = end
    yield len(text)


def sure_sentences(line: str) -> list[str]:
    """The line's sentences, split only at certain boundaries: not before a lower-case word, nor after an ordinal.

    Half a sentence translates badly, and the stop in "am 3. Mai" or "etc. and" ends no sentence.
    """
    spans: list[tuple[int, int]] = []
    for start, end in sentence_spans(line):
        if spans and (line[start].islower() or _ORDINAL.search(line, *spans[-1])):
            spans[-1] = (spans[-1][0], end)
        else:
            spans.append((start, end))
    return [line[start:end] for start, end in spans]


def split_to_fit(text: str, vocabulary: Vocabulary, room: int) -> list[str]:
    """The text in parts of at most `room` tokens, in order. Only a sentence that is too long by itself is split."""
    parts: list[list[str]] = []
    free = 0
    for piece, size in _fitting_pieces(split_sentences(text), vocabulary, room):
        if size > free or not parts:
            parts.append([])
            free = room
        parts[-1].append(piece)
        free -= size
    return [" ".join(part) for part in parts]


def _fitting_pieces(pieces: list[str], vocabulary: Vocabulary, room: int) -> Iterator[tuple[str, int]]:
    """Each piece with its number of tokens. One of more than `room` is halved until it fits, at a space if possible."""
    for piece in pieces:
        (ids,) = vocabulary.encode([" " + vocabulary.beginning(piece, room)])
        if len(ids) <= room or len(piece) < 2:
            yield piece, len(ids)
            continue

        middle = len(piece) // 2
        space = piece.rfind(" ", middle // 2 + 1, middle + 1)
        cut = space if space > 0 else middle
        yield from _fitting_pieces([piece[:cut].strip(), piece[cut:].strip()], vocabulary, room)
