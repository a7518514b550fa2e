"""Numbers in digits, in any language: 1.000,5 and 1,000.5 and 1 000,5 are the same number."""

import re
from collections.abc import Iterator

from ..folding import lowered
from .lists import item_numbers
from .mentions import Mention

_DIGITS = re.compile(r"\d+(?:[.,:'٫٬]\d+| \d{3}(?!\d))*")
# With a decimal point, and with a decimal comma. A colon counts as either, since 15:30 is also written 15.30.
_NOTATIONS = (
    re.compile(r"(\d+|\d{1,3}(?:[,' ٬]\d{2,3})*[,' ٬]\d{3})(?:[.:٫](\d+))?"),
    re.compile(r"(\d+|\d{1,3}(?:[.' ]\d{3})+)(?:[,:](\d+))?"),
)


class Digits:
    """The numbers that a source writes in digits. They are compared as text, so they may have any length."""

    def __init__(self, source: str) -> None:
        self._known: set[str] = set()
        for digits in _DIGITS.findall(lowered(source)):
            self._known |= _readings(digits) | _parts(digits)

    def check(self, summary: str) -> Iterator[Mention]:
        """Each number in digits in the summary, except the numbers of a list's items."""
        text = lowered(summary)
        list_numbers = set(item_numbers(text))
        for match in _DIGITS.finditer(text):
            if match.span() not in list_numbers:
                yield Mention(*match.span(), self._has(match[0]))

    def _has(self, digits: str) -> bool:
        """Whether the source has this number, or else each of the numbers that it is made of."""
        parts = _parts(digits)
        return not self._known.isdisjoint(_readings(digits)) or (bool(parts) and parts <= self._known)


def _readings(digits: str) -> set[str]:
    """The values that the digits have in each notation that allows them: 1.500 may be 1.5 or 1500."""
    matches = (notation.fullmatch(digits) for notation in _NOTATIONS)
    return {_decimal(match[1], match[2] or "") for match in matches if match}


def _parts(digits: str) -> set[str]:
    """The separate numbers of a date, a time or a list, as in 3.5.2024. A single number has none."""
    if _readings(digits) and " " not in digits and ":" not in digits:
        return set()
    return {_decimal(part, "") for part in re.findall(r"\d+", digits)}


def _decimal(whole: str, fraction: str) -> str:
    """A number's one spelling, without separators or idle zeros."""
    return re.sub(r"\D", "", whole).lstrip("0") + "." + fraction.rstrip("0")
