"""The ways in which an LLM's answer can end badly, whatever its provider calls them."""

import re
from collections.abc import Iterable
from enum import StrEnum

from .records import plain_name


class BadEnding(StrEnum):
    """Why an answer is not whole, in words that can follow a count of rows."""

    REFUSED = "refused"
    CUT_OFF = "cut off"
    TOOL_CALL = "tool call"
    FAILED = "failed"


_FINISH_REASONS = {
    BadEnding.REFUSED: re.compile("contentfilter|refusal|safety|guardrail|recitation|prohibited|blocklist"),
    BadEnding.CUT_OFF: re.compile("length|max(output)?tokens|contextwindow|incomplete"),
    BadEnding.TOOL_CALL: re.compile("tool(call|use)|functioncall"),
    BadEnding.FAILED: re.compile("error|abort|fail|cancel"),
}


def bad_ending(finish_reasons: Iterable[object]) -> BadEnding | None:
    """What an answer's finish reasons, such as `length` or `MAX_TOKENS`, say is wrong with it. None if nothing is."""
    reasons = [plain_name(str(reason)) for reason in finish_reasons]
    return next((ending for ending, pattern in _FINISH_REASONS.items() if any(map(pattern.search, reasons))), None)
