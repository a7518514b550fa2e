"""Times of day: 15:00, 3 pm and "three in the afternoon" are the same time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..folding import lowered
from ..numbers import numbers_in
from .mentions import Mention

_HOUR_WORD = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_HALF_OF_DAY = r"[ ]?[ap](?:\.[ ]?m\b\.?|[ ]?m\b)|[ ]in[ ]the[ ](?:morning|afternoon|evening)\b"
_OFFSETS = {"half past": 30, "quarter past": 15, "quarter to": -15}
_TIME = re.compile(
    rf"""\b(?P<named>noon|midday|midnight)\b
       | (?: (?<=-\d\d)t(?=\d\d:) | (?<![\w$€£])(?<!\d[.,:]) )  # the T of 2024-03-05T14:30
         (?:(?P<offset>half[ ]past|quarter[ ]past|quarter[ ]to)[ ])?
         (?P<hour>2[0-4]|[01]?\d|(?:{_HOUR_WORD})\b)
         (?: :(?P<minute>[0-5]\d)(?::[0-5]\d)?
           | [. -]?(?P<loose_minute>[0-5]\d|fifteen|thirty|forty[ -]five)(?={_HALF_OF_DAY}) )?
         (?!\d) (?P<oclock>[ ]o'?[ ]?clock\b)? (?P<half>{_HALF_OF_DAY})?""",
    re.VERBOSE,
)
_NOON = 12 * 60
_DAY = 24 * 60


class Time(NamedTuple):
    """A time of day in a text: its offsets, and the minutes after midnight that it may mean."""

    start: int
    end: int
    readings: frozenset[int]

    @property
    def numbers(self) -> set[int]:
        """The bare numbers that may stand for it, as in "at 3", "at three thirty" or "1530 GMT"."""
        numbers = set()
        for reading in self.readings:
            hour, minute = divmod(reading, 60)
            for spoken_hour in (hour, hour % 12 or 12):
                numbers.add(100 * spoken_hour + minute if minute else spoken_hour)
        return numbers


class Times:
    """The times of day in a source."""

    def __init__(self, source: str) -> None:
        times = list(times_in(source))
        self._readings = {reading for time in times for reading in time.readings}
        self._numbers = {value for number in numbers_in(without_times(source)) for value in number.readings}

    def check(self, summary: str) -> Iterator[Mention]:
        """Each time of day in the summary. A bare number in the source supports it in either half of the day."""
        for time in times_in(summary):
            is_supported = bool(time.readings & self._readings or time.numbers & self._numbers)
            # Where the source gives no time, a summary may say "noon" for "lunchtime".
            is_loose_word = summary[time.start : time.end].isalpha() and not self._readings
            yield Mention(time.start, time.end, is_supported or is_loose_word)


def times_in(text: str) -> Iterator[Time]:
    """Each time of day in the text, in order."""
    for match in _TIME.finditer(lowered(text)):
        if match["named"]:
            yield Time(*match.span(), frozenset([0 if match["named"] == "midnight" else _NOON]))
        elif match["minute"] or match["half"] or match["oclock"] or match["offset"]:
            yield Time(*match.span(), _readings(match))


def without_times(text: str) -> str:
    """The text with spaces in place of each time of day."""
    characters = list(text)
    for start, end, _ in times_in(text):
        characters[start:end] = " " * (end - start)
    return "".join(characters)


def _readings(match: re.Match[str]) -> frozenset[int]:
    """The minutes after midnight that a match of `_TIME` may mean: two, unless it shows its half of the day."""
    hour = _value(match["hour"])
    minute = _value(match["minute"] or match["loose_minute"] or "0") + _OFFSETS.get(match["offset"], 0)
    if hour > 12 or (match["hour"].startswith("0") and not match["half"]):
        return frozenset([(60 * hour + minute) % _DAY])

    halves = [0, _NOON]
    if half := (match["half"] or "").strip():
        halves = [0] if half.startswith("a") or half.endswith("morning") else [_NOON]
    return frozenset((start + 60 * (hour % 12) + minute) % _DAY for start in halves)


def _value(number: str) -> int:
    return int(max(next(numbers_in(number)).readings))
