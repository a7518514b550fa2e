"""Splits a text into sentences, by rules that need no download, and into groups of sentences that fit a model."""

import re
from collections.abc import Iterator
from itertools import chain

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


_ORDINAL = re.compile(r"(?<![\w.,:])\d{1,2}\.$")


def split_sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """A lower-case word may start a sentence: untuned T5 writes that way."""
    start = 0
    for end in chain((boundary.end() for boundary in _BOUNDARY.finditer(text)), [None]):
        if end is None or not _ABBREVIATION.search(text, max(start, end - 12), end):
            if sentence := (padded := text[start:end]).strip():
                first = start + len(padded) - len(padded.lstrip())
                yield first, first + len(sentence)
            start = end or 0


def sure_sentences(line: str) -> list[str]:
    """Only the plain boundaries: half a sentence translates badly, and "am 3. Mai" or "etc. and" ends none."""
    spans: list[tuple[int, int]] = []
    for start, end in sentence_spans(line):
        goes_on = spans and (line[start].islower() or _ORDINAL.search(line, *spans[-1]))
        spans.append((spans.pop()[0] if goes_on else start, end))
    return [line[start:end] for start, end in spans]


def split_to_fit(text: str, vocabulary: Vocabulary, room: int) -> list[str]:
    """Groups of whole sentences, in order, of at most `room` tokens each."""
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
    """A sentence too long by itself is halved, between words if it has any."""
    for piece in pieces:
        (ids,) = vocabulary.encode([" " + vocabulary.beginning(piece, room)])
        if len(ids) <= room or len(piece) < 2:
            yield piece, len(ids)
            continue
        middle = len(piece) // 2
        space = piece.rfind(" ", middle // 2 + 1, middle + 1)
        cut = space if space > 0 else middle
        yield from _fitting_pieces([piece[:cut].strip(), piece[cut:].strip()], vocabulary, room)
