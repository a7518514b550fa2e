"""Where a prompt ends and a text begins, in what messages share at their start or at their end.

Texts also share words of their own, such as `Doctor: `. In doubt, words stay with the text, where they harm least.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from gistline_core.inference.llm_prompt import HIDDEN, TASK_WORDS, tokens

SENTENCE_WORDS = 4

PROMPT_WORDS = re.compile(
    rf"""{TASK_WORDS.pattern}|\bconcise|\bbrief(?:ly)?\b|bullet|[\d{HIDDEN}]\ words|\bsentences?\b
    |\bthe\ following\b|\b(?:below|above)[.:,]|\btoday(?:\ is|'s\ date)|current\ (?:date|time)""",
    re.IGNORECASE | re.VERBOSE,
)
"""Words that are usual in prompts and rare in what texts share."""

_KIND_OF_TEXT = r"""(?:te[xk]s?t[eo]?|input|content|document|article|passage|source|transcript|conversation
    |dialog(?:ue)?|chat|call|notes?|ticket|e-?mail|message|thread|report|review|record|log)"""
_NAMES_THE_TEXT = re.compile(
    rf"[#*=\[\s]*(?:[\w'’]+\ ){{0,3}}{_KIND_OF_TEXT}(?:\ to\ \w+)?(?:[*\ ]*[:：][*\s]*|[\]#*=\ ]*\n\s*)",
    re.IGNORECASE | re.VERBOSE,
)
_RUNS_INTO_THE_TEXT = re.compile(
    rf".*?\b(?:this|the\ following)\ (?:\w+\ )?{_KIND_OF_TEXT}\ +(?-i:(?=[A-Z]|\Z))", re.IGNORECASE | re.VERBOSE
)
_LABEL = re.compile(r"[\w.'’#-]+(?: [\w.'’#-]+){0,2} ?[:：]\s*")
_LAST_LABEL = re.compile(r"[:：][*\s]*\Z|\A[#*\s]*summary[*\s]*\Z", re.IGNORECASE)
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)]) ")
_TAG = r"</?(?!(?:html|head|body|div|span|p|br|b|i|ul|li|h\d)\b)[\w|-]+(?: [^<>\n]*)?>"
_DELIMITER = rf"""```(?:\w+(?=\n))?|\"\"\"|'''|<<<|>>>|~~~+|(?:---+|===+|\#\#\#+)(?=\s*(?:\n|\Z))|{_TAG}|\[/?INST\]"""
_PIECE = re.compile(rf".*?(?:(?P<delimiter>{_DELIMITER})|\n|(?<!\d)[:.?!]\**(?=\s)|\d[:?!](?=\s)|[：。])\s*")
_BREAK = re.compile(rf"\s*(?P<delimiter>{_DELIMITER})|\s*\n\s*|(?<=[.?!。])\s*")


class Shared(NamedTuple):
    """What messages have in common at one end."""

    text: str
    """With `HIDDEN` for each number or date that differs between them."""
    is_in_all: bool


@dataclass(frozen=True)
class _Piece:
    """A sentence, a line, a label or a delimiter, with the spacing after it."""

    text: str
    end: int
    line: str
    """Its line, from the start up to its own end."""
    has_delimiter: bool

    @property
    def is_label(self) -> bool:
        return bool(_LABEL.fullmatch(self.text))

    @property
    def is_bullet(self) -> bool:
        return bool(_BULLET.match(self.text))

    @property
    def ends_line(self) -> bool:
        return "\n" in self.text

    @property
    def ends_paragraph(self) -> bool:
        return self.text.count("\n") > 1

    @property
    def ends_with_colon(self) -> bool:
        return self.text.rstrip(" *\n").endswith((":", "："))

    @property
    def marks_the_text(self) -> bool:
        """Whether it has a delimiter, or is a heading such as `Text:` or `## Transcript`."""
        is_heading = _NAMES_THE_TEXT.fullmatch(self.text) and re.search(r"[:：#*=\[]", self.text)
        return self.has_delimiter or bool(is_heading)

    @property
    def announces_the_text(self) -> bool:
        """Whether the text comes next, unless what follows shows otherwise."""
        return self.marks_the_text or (self.ends_with_colon and not self.is_bullet)


def opening_of(shared: Shared) -> str:
    """The shared start up to its last instruction, and then as far as its pieces continue the prompt."""
    pieces = _pieces(shared.text)
    rest = _RUNS_INTO_THE_TEXT.match(shared.text, pieces[-1].end if pieces else 0)
    if rest and TASK_WORDS.search(rest[0]):
        return shared.text[: rest.end()]

    last = next((piece for piece in reversed(pieces) if PROMPT_WORDS.search(piece.text)), None)
    skipped: list[_Piece] = []
    for piece in pieces[pieces.index(last) + 1 :] if last else pieces:
        if HIDDEN in piece.text and not piece.is_bullet:  # A number that differs here, such as an age, is the text's.
            break
        if _continues_prompt(piece, last, skipped, shared.is_in_all):
            last, skipped = piece, []
        else:
            skipped.append(piece)
    return shared.text[: last.end] if last else ""


def closing_of(shared: Shared) -> str:
    """The shared end from its first delimiter, or its first line or sentence that belongs to a prompt."""
    text = shared.text
    last_delimiter = max((match.start() for match in re.finditer(_DELIMITER, text)), default=-1)
    for match in _BREAK.finditer(text):
        rest = text[match.end() :]
        starts_line = "\n" in match[0]
        unit = rest.partition("\n")[0] if starts_line else _BREAK.split(rest, maxsplit=1)[0]
        if match["delimiter"] or PROMPT_WORDS.search(unit) or (unit == rest and _LAST_LABEL.search(unit)):
            return text[match.start() :]
        # A line that a delimiter follows may be the last of the text.
        if starts_line and shared.is_in_all and match.start() > last_delimiter and _is_whole_sentences(unit):
            return text[match.start() :]
    first_sentence = _BREAK.split(text.lstrip(), maxsplit=1)[0]
    starts_sentence = first_sentence[:1].isupper() and PROMPT_WORDS.match(first_sentence)
    return text if starts_sentence else ""


def _pieces(text: str) -> list[_Piece]:
    """The text's pieces, without any words at its end that finish none."""
    pieces = []
    position = 0
    while match := _PIECE.match(text, position):
        line_start = text.rfind("\n", 0, position) + 1
        position = match.end()
        pieces.append(_Piece(match[0], position, text[line_start:position], bool(match["delimiter"])))
    return pieces


def _continues_prompt(piece: _Piece, last: _Piece | None, skipped: list[_Piece], is_in_all: bool) -> bool:
    """Whether a piece without instructions belongs to the prompt. `skipped` lies between it and the prompt's `last`."""
    if piece.marks_the_text or (last and piece.is_bullet):
        return True
    is_greeting = piece.text.rstrip().endswith(",")
    if (last and last.announces_the_text) or is_greeting or (piece.is_label and not piece.ends_line):
        return False
    if last and piece.ends_paragraph:
        return True
    if any(earlier.is_label for earlier in skipped):  # A label such as `Doctor:` has started the text.
        return False
    if is_in_all and piece.ends_line and _is_whole_sentences(piece.line):
        return True
    if last:
        is_same_paragraph = not any(earlier.ends_paragraph for earlier in (last, *skipped))
        return piece.ends_with_colon or (piece.ends_line and is_same_paragraph)
    return len(piece.text.split()) >= SENTENCE_WORDS and (piece.ends_with_colon or piece.ends_paragraph)


def _is_whole_sentences(line: str) -> bool:
    """Whether a line has several words, ends as a sentence does, and has neither a speaker's label nor a variable."""
    words = sum(token.isalnum() for token, _ in tokens(line))
    is_finished = line.rstrip().endswith((".", "?", "!", "。", "？", "！"))
    return words >= SENTENCE_WORDS and is_finished and not _LABEL.match(line) and HIDDEN not in line
