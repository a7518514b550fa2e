"""Tells instructions from texts, by English words, where no known prompt says which message is which."""

import re

from gistline_core.inference.llm_prompt import TASK_WORDS

SEARCHED_CHARACTERS = 300
"""How much is read at either end of a message, and the most that a mere request is taken to have."""

_FLAGS = re.IGNORECASE | re.VERBOSE
_ASKS = r"""\W*(?:(?:please|now|briefly|concisely|(?:can|could|would)\ you|your\ (?:task|job)\ is\ to
    |i\ (?:want|need|would\ like)\ you\ to)\W+)*
    (?:summari[sz]e|sum\ up|translate|tl;?dr|(?:write|give|provide|create|make|produce)\b[^\n]{0,40}\bsummary)\b"""
_ORDER = re.compile(_ASKS, _FLAGS)
_ONLY_AN_ORDER = re.compile(_ASKS + r"[^:\n]{0,300}:?", _FLAGS)
_ORDER_BEFORE_A_TEXT = re.compile(_ASKS + r"[^:.\n]*:\s*\S", _FLAGS)
_ABOUT_ANOTHER_MESSAGE = re.compile(
    rf"""(?:{_ASKS}|\W*(?:what|who|which)\b)[^:.?\n]*
    \b(?:(?:text|conversation|dialogue|transcript|chat|call|ticket|article|document|e?mail)\ above
    |the\ above(?!\ \w)|(?:the|this)\ (?:conversation|dialogue|transcript)(?=\?))""",
    _FLAGS,
)
_ONLY_A_CUE = re.compile(
    r"""\W*(?:(?:please|ok|okay|now|go|ahead|on|begin|start|proceed|continue|do\ it|see|as|the|above|summary
    |what\ happened)\b\W*)+""",
    _FLAGS,
)
_OPENS_INSTRUCTIONS = re.compile(
    r"""\W*(?:you|your\ (?:task|job|role|goal)|(?:act|as)\ an?|act\ as|role|task|instructions?|rules|be|write|answer
    |reply|respond|keep|use|given|read|extract|describe|always|never|do\ not)\b""",
    _FLAGS,
)


def has_instruction(message: str) -> bool:
    """Whether the first or the last line of a message asks for a summary or a translation."""
    lines = message.strip().splitlines()
    return any(_ORDER.match(line[:SEARCHED_CHARACTERS]) for line in (lines[0], lines[-1]))


def is_only_an_instruction(message: str) -> bool:
    """Whether a message is one such line, with no colon after which a text could follow."""
    return bool(_ONLY_AN_ORDER.fullmatch(message.strip()))


def is_short_request(message: str) -> bool:
    """Whether a message is a few lines with an instruction, which no colon and text follow."""
    return len(message) <= SEARCHED_CHARACTERS and has_instruction(message) and not _ORDER_BEFORE_A_TEXT.match(message)


def points_elsewhere(message: str) -> bool:
    """Whether a short message is only a cue such as "Go ahead.", or asks about a text that stands above it."""
    if len(message) > SEARCHED_CHARACTERS:
        return False
    return bool(_ONLY_A_CUE.fullmatch(message) or _ABOUT_ANOTHER_MESSAGE.match(message))


def reads_as_instructions(message: str) -> bool:
    """Whether a message opens with a role or an order, or names the task near either end."""
    start, end = message[:SEARCHED_CHARACTERS], message[-SEARCHED_CHARACTERS:]
    return bool(_OPENS_INSTRUCTIONS.match(start) or _ORDER.match(start) or TASK_WORDS.search(f"{start}\n{end}"))
