"""The numbers in an English text, in digits or in words."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_SMALL = """zero one two three four five six seven eight nine ten
    eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fifth": 5, "eighth": 8, "ninth": 9, "twelfth": 12}
# The value of each cardinal and ordinal number word below a hundred.
_VALUES = {word: value for value, word in enumerate(_SMALL.split())}
_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_VALUES |= {re.sub("y$", "ie", word) + "th": value for word, value in _VALUES.items()} | _ORDINALS
_SCALES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "bn": 10**9}
# Words that imply a number without being one.
IMPLIED = {
    "once": 1,
    "single": 1,
    "a": 1,
    "an": 1,
    "twice": 2,
    "both": 2,
    "couple": 2,
    "pair": 2,
    "dozen": 12,
    "half": 0.5,
}

_WORD = "|".join(sorted([*_VALUES, *_SCALES], key=len, reverse=True))
_NUMBER = re.compile(
    rf"""(?P<digits>\d{{1,3}}(?:,\d{{3}})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+)
         (?:st\b|nd\b|rd\b|th\b|[ ]?(?P<scale>{"|".join([*_SCALES, *_SHORT_SCALES])})\b)?
       | \b(?:point[ ])?(?:{_WORD})\b(?:(?:[ -]|[ ](?:point|oh|o)[ ]|(?<=ndred|usand)[ ]and[ ])(?:{_WORD})\b)*
       (?:[ ]and[ ]a[ ]half\b)?""",
    re.VERBOSE | re.IGNORECASE,
)


class Number(NamedTuple):
    """A number in a text: its offsets, and the values that it may mean."""

    start: int
    end: int
    readings: frozenset[float]
    """The words `one twenty` may be 120, or 1 and 20."""


def numbers_in(text: str) -> Iterator[Number]:
    """Each number in the text, in digits or in words, in order."""
    for match in _NUMBER.finditer(text):
        if match["digits"]:
            readings = _digit_readings(match["digits"], (match["scale"] or "").lower())
        else:
            readings = _word_readings(match[0].lower())
        yield Number(match.start(), match.end(), frozenset(round(value, 6) for value in readings))


def _digit_readings(digits: str, scale: str) -> set[float]:
    """The values that digits may mean, given the scale after them, such as "million", "k" or none."""
    value = float(digits.replace(",", ""))
    if scale in _SCALES:
        return {value * _SCALES[scale]}
    if scale in _SHORT_SCALES:  # it may be a unit instead, as in 5m
        return {value, value * _SHORT_SCALES[scale]}
    return {value}


def _word_readings(words: str) -> set[float]:
    """The values that a number in words may mean: each group alone and their digits joined, or else one decimal."""
    whole, *decimals = (_groups(re.findall(r"\w+", part)) for part in words.split("point"))
    digits = "".join(map(str, whole))
    if decimals:
        decimal_digits = "".join(map(str, decimals[0]))
        return {float(f"{digits}.{decimal_digits}0")}

    half = 0.5 if words.endswith("half") else 0.0
    return {value + half for value in (*whole, float(digits))}


def _groups(words: list[str]) -> list[int]:
    """The whole numbers that number words spell in turn: `nineteen ninety eight` gives 19 and 98.

    A word that cannot continue a number starts the next one.
    """
    groups: list[int] = []
    for word in words:
        last = groups[-1] if groups else 0
        if word in _SCALES:
            # A scale multiplies only the lower digits: in "two thousand three hundred", the three.
            scale = _SCALES[word]
            lower = last % (1000 if scale == 100 else 1000 * scale)
            groups = [*groups[:-1], last - lower + (lower or 1) * scale]
        elif word in ("oh", "o"):
            groups.append(0)
        elif word in _VALUES:
            value = _VALUES[word]
            place = 10 if value < 10 else 100
            if value and last >= 20 and last % place == 0:
                groups[-1] += value
            else:
                groups.append(value)
    return groups
