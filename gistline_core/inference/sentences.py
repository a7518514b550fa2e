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
_STOP_AT_END = re.compile(r"""[.!?…。！？।] ["')\]”’»」』]* $""", re.VERBOSE)
_ABBREVIATION = re.compile(
    r"(?<![\w'’])(?:[A-Z]|(?i:(?:[a-z]\.)+[a-z]|mrs?|ms|dr|prof|st|vs|al|cf|fig|eq|approx|inc|ltd|jr|bzw|vgl))\.$"
)
# These are also words, or often end a sentence, so they are abbreviations only before a name or a number.
_BEFORE_A_NAME = re.compile(
    r"(?<![\w'’])(?:Sen|Gov|Rep|Rev|Gen|Col|Maj|Capt|Lt|Sgt|Cpl|Adm|Cmdr|Pres|Hon|Atty|Supt|Insp|Det|Amb|Fr|Sr|Sra|Mme"
    r"|Mlle|Messrs|Drs|Mt|Ft|Hr)\.$"
)
_BEFORE_A_NUMBER = re.compile(
    r"(?<![\w'’])(?:(?i:nos?|nr|ext|tel|vol|pp?|ch|chap|sec|sect|para|art|ref|apt|ste|rm|bldg|dept|acct|inv|ver|rev"
    r"|ca|est|min|max|avg|incl|excl|rs|figs|eqs|abs|jan|feb|apr|jun|jul|aug|sept?|oct|nov|dec)|Mar)\.$"
)
_NAME = re.compile(r" *(?!(?:The|He|She|It|They|We|You|This|That|There)\b)[A-ZÀ-Þ]\w")
_NUMBER = re.compile(r" *[#(+$€£]?\d")
# The number of an item, or a German ordinal. Elsewhere a number ends its sentence, as in "Go to room 12."
_ORDINAL = re.compile(
    r"(?:^|: |\b(?i:am|im|vom|zum|zur|beim|bis|ab|seit|und|de[mnrs]|die|das|(?:[ms]?ein|ihr)e?[mnrs]?) )\d{1,2}\.$"
)
_WINDOW = 12  # how many characters on each side of a stop are looked at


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
        if not is_abbreviated(text[max(start, end - _WINDOW) : end], text[end : end + _WINDOW]):
            yield end
            start = end
    yield len(text)


def is_abbreviated(before: str, after: str) -> bool:
    """Whether the stop at the end of `before` belongs to an abbreviation, given the text that comes after it."""
    ending = before[-_WINDOW:]
    if not ending.endswith("."):
        return False
    if _BEFORE_A_NUMBER.search(ending) and _NUMBER.match(after):
        return True
    return bool(_ABBREVIATION.search(ending) or (_BEFORE_A_NAME.search(ending) and _NAME.match(after)))


def ends_with_stop(text: str) -> bool:
    """Whether the text ends as a sentence does, with a full stop, a question mark or the like."""
    return bool(_STOP_AT_END.search(text.rstrip()[-_WINDOW:]))


def ends_with_sure_stop(text: str) -> bool:
    """Whether the text ends with a stop that does not follow a digit, where it may belong to a decimal or ordinal."""
    return ends_with_stop(text) and not re.search(r"\d\.$", text)


def whole_sentences(text: str) -> str:
    """A text that was cut off, without its unfinished last sentence. If there is only that one, it stays."""
    spans = list(sentence_spans(text))
    is_finished = ends_with_sure_stop(text) and not is_abbreviated(text, "1")
    if is_finished or len(spans) < 2:
        return text
    _, end = spans[-2]
    return text[:end]


def sure_sentences(line: str) -> list[str]:
    """The line's sentences, split only at certain boundaries: not before a lower-case word, nor after an ordinal.

    Half a sentence translates badly, and the stop in "am 3. Mai" or "etc. and" ends no sentence.
    """
    spans: list[tuple[int, int]] = []
    after_ordinal = False
    for start, end in sentence_spans(line):
        if spans and (line[start].islower() or after_ordinal):
            spans[-1] = (spans[-1][0], end)
        else:
            spans.append((start, end))
        after_ordinal = bool(_ORDINAL.search(line[start:end]))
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
