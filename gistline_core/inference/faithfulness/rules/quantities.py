"""Whether a source has the amounts of a summary, with the same sign, scale, and unit or currency."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from ..folding import lowered
from ..numbers import SCALES, exact
from .amounts import Amount, amounts_in, implied_readings
from .dates import Dates
from .lexicon import FUNCTION_WORDS, singular
from .lists import item_numbers
from .mentions import Mention
from .times import times_in, without_times
from .units import YEAR, Unit, units_in

# Numbers that state no fact: a step's number, an idiom, part of a term, and what an LLM says of its own answer.
_NO_FACT = re.compile(
    r"""\b(?:step|point|item)[ ]\d{1,2}: | \b24/7\b | \b1:1\b | \bzero-[a-z] | \bthird-party\b
      | \b(?:sp|sa|pa|fi|p?c)?o2\b | \b(?:hb)?a1c\b
      | \bhere(?:'s|[ ]is|[ ]are)\b[^:.\n]{0,60}\b(?:sentence|word|point|bullet|takeaway)s?\b""",
    re.MULTILINE | re.VERBOSE,
)
_ALSO_ORDINARY_WORDS = ("one", "first", "second")
# For each way to say that a number is rounded, the least and the most that the true one may be, as a multiple of it.
_HEDGES = {
    re.compile(r"(?:\b(?:about|around|roughly|approximately|some) |~)$"): (0.95, 1.05),
    re.compile(r"\b(?:over|more than|at least) $"): (1.0, 1.1),
    re.compile(r"\b(?:nearly|almost|under|less than) $"): (0.9, 1.0),
}
_NEXT_WORD = re.compile(r" ([a-z]+)")
_SINGLE_THING = re.compile(r"\b(?:an?|another|each|single)(?= ([a-z]+))")
_WINDOW = 16  # how many characters before an amount are looked at


class Quantities:
    """The amounts in a source."""

    def __init__(self, source: str) -> None:
        text = without_times(lowered(source))
        self._mentioned = units_in(text)
        self._has_currency = any(unit.kind == "money" for unit in self._mentioned)

        amounts = amounts_in(text)
        self._long_numbers = {_digits(amount, text) for amount in amounts if not amount.values}
        stated = {reading for amount in amounts for reading in amount.readings}
        self._units_by_value: dict[float, set[Unit | None]] = defaultdict(set)
        for value, unit in stated:
            self._units_by_value[value].add(unit)
        self._sorted_values = sorted(self._units_by_value)

        implied = set(implied_readings(text))
        self._measures = {_measure(value, unit) for value, unit in stated | implied if unit}
        self._counts = {value for value, unit in implied if not unit}
        self._counts |= {number for time in times_in(source) for number in time.numbers}
        self._plural_things = {_thing_counted(amount, text) for amount in amounts} - {""}
        self._plural_things -= set(_SINGLE_THING.findall(text))
        # 04/15/98 may come from "April fifteenth, 1998", and the other way round.
        short_years = {year % 100 for year in self._units_by_value if 1900 <= year < 2100}
        self._date_parts = short_years | Dates(source).month_numbers
        for year in re.findall(r"(?:\d/\d\d?/|'|\bfy ?)(\d\d)\b", text):
            self._counts |= {1900 + int(year), 2000 + int(year)}

    def check(self, summary: str) -> Iterator[Mention]:
        """Each amount in the summary."""
        text = without_times(lowered(summary))
        spans = [*item_numbers(text), *(match.span() for match in _NO_FACT.finditer(text))]
        no_facts = {offset for span in spans for offset in range(*span)}
        for amount in amounts_in(text):
            yield Mention(amount.start, amount.end, amount.start in no_facts or self._has(amount, text))

    def _has(self, amount: Amount, text: str) -> bool:
        """Whether the source states or implies an amount of this text, in any of its readings."""
        if not amount.values:
            return _digits(amount, text) in self._long_numbers

        if amount.values == {1} and _thing_counted(amount, text) in self._plural_things:
            return self._states(1, None)  # the "a" of "two tablets a day" does not imply "one tablet"
        if _is_ordinary_word(amount, text):
            return True

        is_in_a_code = text[amount.start - 1 : amount.start].isalpha()  # "both" does not imply the 2 of Q2
        with_neighbours = text[max(0, amount.start - 1) : amount.end + 1]
        is_in_a_date = any(mark in with_neighbours for mark in "/-'") or text.endswith(("fy", "fy "), 0, amount.start)
        for value, unit in amount.readings:
            if unit:
                is_implied = _measure(value, unit) in self._measures
            else:
                is_a_count = value in self._counts and not is_in_a_code
                is_implied = is_a_count or (is_in_a_date and value in self._date_parts)
            if is_implied or any(self._states(near, unit) for near in self._unrounded(value, amount, text)):
                return True
        return False

    def _unrounded(self, value: float, amount: Amount, text: str) -> list[float]:
        """The source's nearest values that an amount's value may stand for, as "nearly 10,000" does for 9,870."""
        place = bisect_left(self._sorted_values, value)
        nearest = self._sorted_values[max(0, place - 1) : place + 1]
        is_round = len(f"{value:f}".replace(".", "").strip("0")) <= 2 and not 1900 <= value < 2100
        for hedge, (least, most) in _HEDGES.items():
            if is_round and hedge.search(text, max(0, amount.start - _WINDOW), amount.start):
                return [near for near in nearest if least * value <= near <= most * value]
        return [near for near in nearest if abs(near - value) <= _rounding_error(value, amount, text)]

    def _states(self, value: float, unit: Unit | None) -> bool:
        """Whether the source has the value, and either gives it this unit or leaves room for it."""
        source_units = self._units_by_value.get(value)
        if not source_units:
            return False
        if not unit or unit in source_units:
            return True

        has_rival = any(other and other.kind == unit.kind for other in source_units)
        if unit.kind == "money":
            return None in source_units and not has_rival and (unit in self._mentioned or not self._has_currency)
        if has_rival and None not in source_units:
            return False
        # An age leaves its years unsaid, and a temperature its degrees.
        return unit in self._mentioned or unit == YEAR or (unit.kind == "temperature" and not has_rival)


def _measure(value: float, unit: Unit) -> tuple[float, str]:
    """An amount in its base unit, in which 2 weeks equal 14 days."""
    return exact(value * unit.size), unit.base


def _digits(amount: Amount, text: str) -> str:
    """An amount's digits, by which one that is too long for a float is compared."""
    return re.sub(r"\D", "", text[amount.start : amount.end])


def _rounding_error(value: float, amount: Amount, text: str) -> float:
    """How far the true value may be from one with a scale and two digits or more: 4.2 billion may be 4,213 million."""
    if not SCALES["thousand"] <= amount.scale <= abs(value) or len(_digits(amount, text)) < 2:
        return 0.0
    decimals = re.search(r"\.(\d+)", text[amount.start : amount.end])
    return amount.scale * 0.1 ** (len(decimals[1]) if decimals else 0) / 2


def _thing_counted(amount: Amount, text: str) -> str:
    """The singular of the word after a bare number, such as "tablet" in "two tablets". Empty if there is none."""
    word = _NEXT_WORD.match(text, amount.end)
    return singular(word[1]) if word and not amount.units and word[1] not in FUNCTION_WORDS else ""


def _is_ordinary_word(amount: Amount, text: str) -> bool:
    """Whether a number word counts nothing, as in "on one side" and "a multi-million deal"."""
    words = text[amount.start : amount.end]
    if words in _ALSO_ORDINARY_WORDS:
        return True
    return words.split()[0] in SCALES and not text.endswith("a ", 0, amount.start)
