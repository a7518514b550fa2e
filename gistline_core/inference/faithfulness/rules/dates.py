"""Months and weekdays, in full, abbreviated or as part of a date in digits."""

import re
from collections.abc import Iterator

from ..folding import lowered
from .mentions import Mention

_MONTH_NAMES = "january february march april may june july august september october november december"
_WEEKDAY_NAMES = "monday tuesday wednesday thursday friday saturday sunday"
_MONTHS = _MONTH_NAMES.split()
_WEEKDAYS = _WEEKDAY_NAMES.split()
_FULL_NAMES = {spelling: name for name in (*_MONTHS, *_WEEKDAYS) for spelling in (name, name[:3])}
_FULL_NAMES |= {f"{name}s": name for name in _WEEKDAYS}
_FULL_NAMES |= {"sept": "september", "tues": "tuesday", "weds": "wednesday", "thur": "thursday", "thurs": "thursday"}
_NAME = re.compile(rf"(?<![^\W\d])(?:{'|'.join(_FULL_NAMES)})(?![^\W\d])")

# These are also ordinary words or people's names, so they are dates only next to a number or a word of time.
_AMBIGUOUS = ("may", "march", "mar", "jan", "sat", "sun", "wed")
_BEFORE_A_DATE = re.compile(
    r"(?:\d(?:st|nd|rd|th)?|\b(?:in|on|of|by|to|for|from|since|until|till|last|next|this|early|mid|late|and|or))[ -]?$"
)
_AFTER_A_DATE = re.compile(r"[.,]?[ -]?\d")
_WINDOW = 8  # how many characters before a name are looked at
_NUMERIC_DATE = re.compile(
    r"(?<![\d/.])(?:\d{4}[-/.](\d\d?)|(\d\d?)/(\d\d?)|(\d\d?)/\d{4}|(\d\d?)[-.](\d\d?)[-.]\d{2,4})(?!\d)"
)


class Dates:
    """The months and weekdays in a source."""

    def __init__(self, source: str) -> None:
        text = lowered(source)
        self._names = {
            _FULL_NAMES[match[0]]
            for match in _NAME.finditer(text)
            if source[match.start()].isupper() or _is_surely_a_date(match)
        }
        # Either of the first two numbers may be the month, depending on the country.
        numbers = {int(number) for date in _NUMERIC_DATE.findall(text) for number in date if number}
        self._names |= {month for number, month in enumerate(_MONTHS, 1) if number in numbers}

    @property
    def month_numbers(self) -> set[int]:
        """The number of each month in the source, from 1 to 12."""
        return {number for number, month in enumerate(_MONTHS, 1) if month in self._names}

    def check(self, summary: str) -> Iterator[Mention]:
        """Each month and weekday in the summary."""
        for match in _NAME.finditer(lowered(summary)):
            is_ordinary_word = match[0] in _AMBIGUOUS and summary[match.start()].islower()
            if _is_surely_a_date(match) and not is_ordinary_word:
                yield Mention(*match.span(), _FULL_NAMES[match[0]] in self._names)


def _is_surely_a_date(name: re.Match[str]) -> bool:
    """Whether a match of `_NAME` means a month or a weekday, whatever its case."""
    if name[0] not in _AMBIGUOUS:
        return True
    text, (start, end) = name.string, name.span()
    return bool(_BEFORE_A_DATE.search(text, max(0, start - _WINDOW), start) or _AFTER_A_DATE.match(text, end))
