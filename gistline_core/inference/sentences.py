"""Sentence boundaries by rule, so that nothing has to be downloaded."""

import re
from collections.abc import Iterator
from itertools import chain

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
