"""Numbers, units, dates and names that a summary has and its source does not. The rules are for English."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import regex

from ..sentences import sentence_spans
from .numbers import IMPLIED, numbers_in

Span = tuple[int, int]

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
_UNIT_OF = {name: (kind, names) for kind, units in _UNITS.items() for names in units for name in names.split()}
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
_DATES = [*_MONTHS, *(f"{day}day" for day in ("mon", "tues", "wednes", "thurs", "fri", "satur", "sun"))]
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


def unsupported_spans(summary: str, source: str) -> list[Span]:
    """In order. Neighbouring words are one span."""
    spans: list[Span] = []
    for start, end in sorted([*_numbers(summary, source.lower()), *_names_and_dates(summary, _folded(source))]):
        touches = spans and summary[spans[-1][1] : start] in ("", " ", "-", "/", ":")
        spans.append((spans[-1][0], max(end, spans.pop()[1])) if touches else (start, end))
    return spans


def _numbers(summary: str, source: str) -> Iterator[Span]:
    said: dict[float, set[tuple[str, str] | None]] = {}
    for number in numbers_in(source):
        for value in number.readings:
            said.setdefault(value, set()).add(_unit(source, number.end)[0])
    words = set(_WORD.findall(source))
    implied = {value for word, value in IMPLIED.items() if word in words}
    # 04/15/98 may come from "April fifteenth, 1998".
    in_dates = {place for place, month in enumerate(_MONTHS, 1) if month in words} | {
        year % 100 for year in said if 1900 <= year < 2100
    }
    list_numbers = {found.end() - 1 for found in _LIST_NUMBER.finditer(summary)}
    for start, end, readings in numbers_in(summary):
        unit, unit_end = _unit(summary, end)
        if end in list_numbers or (not unit and summary[start:end].lower() in ("one", "first", "second")):
            continue
        units = set().union(*(said[value] for value in readings if value in said))
        if not units:
            is_date = bool({"/", "-"} & set(summary[max(0, start - 1) : end + 1])) and not unit
            if readings.isdisjoint(implied | in_dates if is_date else implied):
                yield start, unit_end
        elif unit and unit not in units and _is_another_unit(unit, units, words, source):
            yield start, unit_end


def _is_another_unit(unit: tuple[str, str], with_this_number: set[Any], words: set[str], source: str) -> bool:
    """The source gives this number another of the kind; or it never has the unit, and that is not an age's years."""
    if None not in with_this_number and any(kind == unit[0] for kind, _ in with_this_number):
        return True
    mentioned = any({name, f"{name}s"} & words for name in unit[1].split()) or (
        unit[0] == "share" and re.search("%|per cent", source)
    )
    return not mentioned and "year" not in unit[1]


def _unit(text: str, position: int) -> tuple[tuple[str, str] | None, int]:
    found = _UNIT.match(text, position)
    return (_UNIT_OF.get(found[1].lower()), found.end()) if found else (None, position)


def _names_and_dates(summary: str, source: str) -> Iterator[Span]:
    spelled = ("".join(_WORD.findall(letters)) for letters in re.findall(r"\b(?:[a-z][ .]+){1,9}[a-z]\b", source))
    words = _WORD.findall(source)
    known, stems, initials = set(words), {word[:5] for word in words}, "".join(word[0] for word in words)
    spelled_out, openings = " ".join(spelled), {start for start, _ in sentence_spans(summary)}
    has_numeric_date = bool(re.search(r"\d+[/-]\d+[/-]\d+", source))
    numbers = {place for number in numbers_in(summary) for place in range(number.start, number.end)}
    for found in _WORD.finditer(summary):
        word, start = _folded(found[0]), found.start()
        if word in known or _NO_NAMES.fullmatch(word) or len(word) < 2 or start in numbers:
            continue
        if word in _DATES and (found[0].istitle() or word not in ("may", "march")):
            if word[:3] not in known - {"may", "sun", "sat"} and not (has_numeric_date and word in _MONTHS):
                yield found.span()
        elif found[0][0].isupper() and word[:5] not in stems and word.removesuffix("s") not in known:
            opens = start in openings or re.search(r"(?:^|[:\n\"“•*-])\s*$", summary[max(0, start - 3) : start])
            if found[0].isupper():  # an abbreviation, unless the whole text shouts
                is_name = word not in spelled_out and (len(word) < 3 or word not in initials) and len(word) < 6
            else:
                is_name = not opens or bool(_AFTER_A_NAME.match(summary, found.end()))
            yield from [found.span()] * is_name


def _folded(text: str) -> str:
    return (
        regex.sub(r"\p{M}", "", unicodedata.normalize("NFKD", text)).casefold() if not text.isascii() else text.lower()
    )
