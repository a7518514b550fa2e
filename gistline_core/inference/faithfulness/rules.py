"""Numbers, units, dates and names that a summary has and its source does not. The rules are for English."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import regex

from ..sentences import sentence_spans
from .numbers import IMPLIED, numbers_in

Span = tuple[int, int]


class _Unit(NamedTuple):
    """A unit of measure: its kind, such as `weight`, and its spellings, separated by spaces."""

    kind: str
    spellings: str


_UNITS = {
    "dose": ["mg milligram", "mcg µg microgram", "g gram", "ml cc milliliter millilitre", "l liter litre", "iu unit"],
    "weight": ["kg kilo kilogram", "lb pound", "oz ounce", "ton tonne"],
    "length": [
        "mm millimeter millimetre",
        "cm centimeter centimetre",
        "km kilometer kilometre",
        "mile",
        "inch inches",
        "ft foot feet",
    ],
    "time": ["sec second", "min minute", "hr hour", "day", "wk week", "month", "yr year", "decade"],
    "share": ["% percent"],
}
_ALL_UNITS = [_Unit(kind, spellings) for kind, units in _UNITS.items() for spellings in units]
_UNIT_OF = {spelling: unit for unit in _ALL_UNITS for spelling in unit.spellings.split()}
_UNIT = re.compile(rf"[ -]?({'|'.join(sorted(_UNIT_OF, key=len, reverse=True))})s?(?!\w)", re.IGNORECASE)
_MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_DATES = [*_MONTHS, "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_NUMERIC_DATE = re.compile(r"\d+[/-]\d+[/-]\d+")
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_LIST_NUMBER = re.compile(r"(?:^|(?<=[.:;] ))\s*\d{1,2}[.)](?= +\w)", re.MULTILINE)
# Capitals that name nobody, and words that open a sentence as a name would.
_NO_NAMES = re.compile(
    "mrs?|ms|dr|doctor|miss|the|an|he|she|it|they|we|you|this|that|there|his|her|their|patient|customer|agent"
    "|ok|no|in|on|at|for|as|but|and"
)
_AFTER_A_NAME = re.compile(
    r"['’]s\b| (?:said|says|asked|asks|told|tells|wants|wanted|thought|thinks|will|called)\b| [A-Z][a-z]"
)
# What may precede a word that has a capital only because it opens something: a colon, a quote or a bullet.
_OPENER = re.compile(r"(?:^|[:\n\"“•*-])\s*$")
_SPELLED_LETTERS = re.compile(r"\b(?:[a-z][ .]+){1,9}[a-z]\b")  # as in "u.s.a" or "m r i"
_STEM_LETTERS = 5
_LONGEST_ABBREVIATION = 5  # a longer word in capitals is taken to be shouted


def unsupported_spans(summary: str, source: str) -> list[Span]:
    """The start and end of each number, unit, date or name in the summary that the source lacks, in order.

    Neighbouring ones are merged into one span.
    """
    found = [*_unsupported_numbers(summary, source.lower()), *_unsupported_names_and_dates(summary, _folded(source))]
    spans: list[Span] = []
    for start, end in sorted(found):
        if spans and summary[spans[-1][1] : start] in ("", " ", "-", "/", ":"):
            previous_start, previous_end = spans[-1]
            spans[-1] = (previous_start, max(end, previous_end))
        else:
            spans.append((start, end))
    return spans


def _unsupported_numbers(summary: str, source: str) -> Iterator[Span]:
    """The span of each number, with its unit, that the lower-cased source lacks or gives another unit."""
    # For each value in the source, the units that follow it. None stands for no unit.
    units_by_value: dict[float, set[_Unit | None]] = {}
    for number in numbers_in(source):
        unit, _ = _unit_at(source, number.end)
        for value in number.readings:
            units_by_value.setdefault(value, set()).add(unit)

    source_words = set(_WORD.findall(source))
    implied = {value for word, value in IMPLIED.items() if word in source_words}
    # 04/15/98 may come from "April fifteenth, 1998".
    months = {place for place, month in enumerate(_MONTHS, 1) if month in source_words}
    short_years = {year % 100 for year in units_by_value if 1900 <= year < 2100}
    implied_in_dates = implied | months | short_years

    list_number_ends = {match.end() - 1 for match in _LIST_NUMBER.finditer(summary)}
    for start, end, readings in numbers_in(summary):
        unit, unit_end = _unit_at(summary, end)
        is_ordinary_word = not unit and summary[start:end].lower() in ("one", "first", "second")
        if end in list_number_ends or is_ordinary_word:
            continue

        source_units: set[_Unit | None] = set()
        for value in readings:
            source_units |= units_by_value.get(value, set())

        if not source_units:  # the source does not state the number
            with_neighbours = summary[max(0, start - 1) : end + 1]
            is_date = not unit and ("/" in with_neighbours or "-" in with_neighbours)
            if readings.isdisjoint(implied_in_dates if is_date else implied):
                yield start, unit_end
        elif unit and unit not in source_units and _is_wrong_unit(unit, source_units, source_words, source):
            yield start, unit_end


def _is_wrong_unit(unit: _Unit, source_units: set[_Unit | None], source_words: set[str], source: str) -> bool:
    """Whether the summary's unit is wrong for a number that the source has only with `source_units`.

    The unit is wrong if the source always gives the number a unit, and one of the same kind. It is also wrong if the
    source never mentions it, except for years, which an age leaves unsaid.
    """
    if None not in source_units and any(other and other.kind == unit.kind for other in source_units):
        return True
    if any(name in source_words or f"{name}s" in source_words for name in unit.spellings.split()):
        return False
    if unit.kind == "share" and re.search("%|per cent", source):
        return False
    return "year" not in unit.spellings


def _unit_at(text: str, position: int) -> tuple[_Unit | None, int]:
    """The unit that starts at this offset, and the offset of its end. With no unit there, None and `position`."""
    match = _UNIT.match(text, position)
    if not match:
        return None, position
    return _UNIT_OF.get(match[1].lower()), match.end()


def _unsupported_names_and_dates(summary: str, source: str) -> Iterator[Span]:
    """The span of each name, abbreviation, month and weekday in the summary that the folded source lacks."""
    source_words = _WORD.findall(source)
    known = set(source_words)
    stems = {word[:_STEM_LETTERS] for word in source_words}
    initials = "".join(word[0] for word in source_words)
    spelled_out = " ".join("".join(_WORD.findall(letters)) for letters in _SPELLED_LETTERS.findall(source))
    has_numeric_date = bool(_NUMERIC_DATE.search(source))

    sentence_starts = {start for start, _ in sentence_spans(summary)}
    number_offsets = {offset for number in numbers_in(summary) for offset in range(number.start, number.end)}
    for match in _WORD.finditer(summary):
        written, start = match[0], match.start()
        word = _folded(written)
        if word in known or _NO_NAMES.fullmatch(word) or len(word) < 2 or start in number_offsets:
            continue

        if word in _DATES and (written.istitle() or word not in ("may", "march")):
            is_abbreviated = word[:3] in known and word[:3] not in ("may", "sun", "sat")
            is_unsupported = not is_abbreviated and not (has_numeric_date and word in _MONTHS)
        elif not written[0].isupper() or word[:_STEM_LETTERS] in stems or word.removesuffix("s") in known:
            is_unsupported = False
        elif written.isupper():
            abbreviates_source = word in spelled_out or (len(word) >= 3 and word in initials)
            is_unsupported = not abbreviates_source and len(word) <= _LONGEST_ABBREVIATION
        else:
            # Any word has a capital where it opens a sentence, so there only what follows it can show a name.
            opens = start in sentence_starts or _OPENER.search(summary[max(0, start - 3) : start])
            is_unsupported = not opens or bool(_AFTER_A_NAME.match(summary, match.end()))

        if is_unsupported:
            yield match.span()


def _folded(text: str) -> str:
    """The text in lower case and without accents."""
    if text.isascii():
        return text.lower()
    unaccented: str = regex.sub(r"\p{M}", "", unicodedata.normalize("NFKD", text))
    return unaccented.casefold()
