"""Sentence boundaries by rule, so that nothing has to be downloaded."""

import re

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


def split_sentences(text: str) -> list[str]:
    """A lower-case word may start a sentence: untuned T5 writes that way."""
    sentences, start = [], 0
    for boundary in _BOUNDARY.finditer(text):
        end = boundary.end()
        if not _ABBREVIATION.search(text, max(start, end - 12), end):
            sentences.append(text[start:end].strip())
            start = end
    sentences.append(text[start:].strip())
    return [sentence for sentence in sentences if sentence]
