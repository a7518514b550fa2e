"""Units of measure and currencies, and their spellings in a lowered text."""

import re
from typing import NamedTuple


class Unit(NamedTuple):
    """A unit: its kind, such as `mass`, and its size in a base unit to which it converts exactly."""

    kind: str
    base: str
    size: float = 1


YEAR = Unit("time", "month", 12)
METRE = Unit("length", "metre")
KILOMETRE = Unit("length", "metre", 1000)

# Spellings are separated by commas. One that several units share, such as "pound", may mean any of them.
_SPELLINGS = {
    Unit("dose", "gram", 1e-6): "mcg, μg, ug, microgram",
    Unit("dose", "gram", 1e-3): "mg, milligram",
    Unit("dose", "gram"): "g, gm, gram",
    Unit("dose", "litre", 1e-3): "ml, cc, milliliter, millilitre",
    Unit("dose", "litre"): "l, liter, litre",
    Unit("dose", "unit"): "iu, unit",
    Unit("weight", "gram", 1e3): "kg, kilo, kilogram",
    Unit("weight", "gram", 1e6): "ton, tonne",
    Unit("weight", "ounce"): "oz, ounce",
    Unit("weight", "ounce", 16): "lb, pound",
    Unit("length", "metre", 1e-3): "mm, millimeter, millimetre",
    Unit("length", "metre", 1e-2): "cm, centimeter, centimetre",
    METRE: "meter, metre",
    KILOMETRE: "km, kilometer, kilometre",
    Unit("length", "inch"): "inch, inches",
    Unit("length", "inch", 12): "ft, foot, feet",
    Unit("length", "mile"): "mile, mph",
    Unit("time", "second"): "sec, second",
    Unit("time", "second", 60): "min, minute",
    Unit("time", "second", 3600): "h, hr, hour",
    Unit("time", "second", 86_400): "day",
    Unit("time", "second", 604_800): "wk, week",
    Unit("time", "month"): "mo, month",
    YEAR: "yr, year",
    Unit("time", "month", 120): "decade",
    Unit("share", "percent"): "%, percent, per cent, pct",
    Unit("temperature", "celsius"): "°c, ° c, ℃, c, celsius, centigrade, degrees c, degrees celsius, degree, °",
    Unit("temperature", "fahrenheit"): "°f, ° f, ℉, f, fahrenheit, degrees f, degrees fahrenheit, degree, °",
    Unit("data", "byte", 1e3): "kb, kilobyte",
    Unit("data", "byte", 1e6): "mb, megabyte",
    Unit("data", "byte", 1e9): "gb, gigabyte",
    Unit("data", "byte", 1e12): "tb, terabyte",
    Unit("money", "usd", 0.01): "¢, cent",
    Unit("money", "eur", 0.01): "cent",
    Unit("money", "gbp", 0.01): "p, pence",
    Unit("money", "usd"): "$, us$, usd, dollar, us dollar, buck",
    Unit("money", "cad"): "$, c$, ca$, cad, dollar, canadian dollar",
    Unit("money", "aud"): "$, a$, au$, aud, dollar, australian dollar",
    Unit("money", "eur"): "€, eur, euro",
    Unit("money", "gbp"): "£, gbp, pound, quid, sterling",
    Unit("money", "jpy"): "¥, jpy, yen",
    Unit("money", "cny"): "¥, cny, rmb, yuan",
    Unit("money", "inr"): "₹, inr, rs, rupee",
    Unit("money", "chf"): "chf, franc, swiss franc",
    Unit("money", "krw"): "₩, krw",
    Unit("money", "rub"): "₽, rouble, ruble",
    Unit("money", "brl"): "r$, brl, reais",
    Unit("money", "mxn"): "$, mxn, peso",
    Unit("money", "sek"): "kr, sek, krona, kronor",
}
_UNITS: dict[str, frozenset[Unit]] = {}
for _unit, _spellings in _SPELLINGS.items():
    for _spelling in _spellings.split(", "):
        _UNITS[_spelling] = _UNITS.get(_spelling, frozenset()) | {_unit}

_SPELLING = "|".join(map(re.escape, sorted(_UNITS, key=len, reverse=True)))
# A letter that opens an abbreviation, as in "h/o" or "p.o.", is no unit.
_AFTER = re.compile(rf"[ -]?({_SPELLING})(?:(?<=[a-z]{{2}})s)?(?!\w|(?<=\b[a-z])[/&.'-][a-z])")
_BEFORE = re.compile(
    r"((?:(?<![a-z])(?:us|ca?|au?|r))?\$|[€£¥₹₩₽]|\b(?:usd|cad|aud|eur|gbp|jpy|cny|rmb|inr|rs|chf))[ ]?[-(]?$"
)
_ANYWHERE = re.compile(rf"[$€£¥₹₩₽%]|(?<![a-z])(?:{_SPELLING})(?=s?(?![a-z]))")
_WINDOW = 6  # how many characters before a number are looked at


def units_after(text: str, position: int) -> tuple[frozenset[Unit], int]:
    """The units that the spelling at this offset may mean, and its end. With no unit there, none and `position`."""
    match = _AFTER.match(text, position)
    return (_UNITS[match[1]], match.end()) if match else (frozenset(), position)


def currencies_before(text: str, position: int, earliest: int) -> tuple[frozenset[Unit], int]:
    """The currencies that a sign or code between these offsets may mean, and its start, or none and `position`."""
    match = _BEFORE.search(text, max(earliest, position - _WINDOW), position)
    return (_UNITS[match[1]], match.start()) if match else (frozenset(), position)


def units_in(text: str) -> set[Unit]:
    """The units that the text mentions anywhere, with or without a number."""
    return {unit for spelling in set(_ANYWHERE.findall(text)) for unit in _UNITS[spelling]}
