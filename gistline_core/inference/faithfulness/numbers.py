"""The numbers in an English text, in digits or in words."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .folding import lowered

_SMALL = """zero one two three four five six seven eight nine ten
    eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fifth": 5, "eighth": 8, "ninth": 9, "twelfth": 12}
# The value of each cardinal and ordinal number word below a hundred.
_VALUES = {word: value for value, word in enumerate(_SMALL.split())}
_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_VALUES |= {re.sub("y$", "ie", word) + "th": value for word, value in _VALUES.items()} | _ORDINALS
SCALES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_FRACTIONS = {"½": 0.5, "¼": 0.25, "¾": 0.75, "1/2": 0.5, "1/4": 0.25, "3/4": 0.75}
_EXACT_DIGITS = 15  # a float holds this many

_WORD = "|".join(sorted([*_VALUES, *SCALES], key=len, reverse=True))
# A longer run of number words is read as several numbers, which keeps the work for each one small.
_NUMBER = re.compile(
    rf"""(?:(?P<whole>\d{{1,3}})[ -]?)?(?P<fraction>[½¼¾]|(?<![\d/])(?:1/2|1/4|3/4)(?![\d/]))
       | (?P<digits>\d{{1,3}}(?:,\d{{3}})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+)(?:(?:st|nd|rd|th)\b)?
       | \b(?:point[ ])?(?:{_WORD})\b
         (?:(?:[ -]|[ ](?:point|oh|o)[ ]|(?<=ndred|usand)[ ]and[ ])(?:{_WORD})\b){{0,20}}
         (?:[ ]and[ ]a[ ]half\b)?""",
    re.VERBOSE,
)
_SCALE = re.compile(rf"\)?[ -]?({'|'.join([*SCALES, 'dozen'])})\b")  # accounts write "(3.2) million"


class Number(NamedTuple):
    """A number in a text: its offsets, and the values that it may mean."""

    start: int
    end: int
    readings: frozenset[float]
    """The words `one twenty` may be 120, or 1 and 20. Too many digits for a float have no reading."""
    scale: int = 1
    """What its last word multiplied it by, such as a million."""


def numbers_in(text: str) -> Iterator[Number]:
    """Each number in the text, in digits or in words, in order."""
    text = lowered(text)
    end = 0
    while match := _NUMBER.search(text, end):
        end = match.end()
        readings, scale = _readings(match), SCALES.get(match[0].split()[-1], 1)
        if scale_word := _SCALE.match(text, end):
            end, scale = scale_word.end(), SCALES.get(scale_word[1], 12)
            readings = {value * scale for value in readings}
        yield Number(match.start(), end, frozenset(map(exact, readings)), scale)


def exact(value: float) -> float:
    """The value without the error of float arithmetic, so that 1.1 million equals 1,100,000."""
    return float(f"{value:.{_EXACT_DIGITS}g}")


def _readings(match: re.Match[str]) -> set[float]:
    """The values that a match of `_NUMBER` may mean."""
    if match["fraction"]:
        return {int(match["whole"] or 0) + _FRACTIONS[match["fraction"]]}
    if match["digits"]:
        digits = match["digits"].replace(",", "")
        return {float(digits)} if len(digits) <= _EXACT_DIGITS else set()
    return _word_readings(match[0])


def _word_readings(words: str) -> set[float]:
    """The values that a number in words may mean: each group alone and their digits joined, or else one decimal."""
    whole, *decimals = (part.replace("-", " ").split() for part in words.split("point"))
    groups = _groups(whole)
    digits = "".join(map(str, groups))
    if decimals:
        scale = SCALES.get(decimals[0][-1], 1)
        decimal_digits = "".join(map(str, _groups([word for word in decimals[0] if word not in SCALES])))
        return {float(f"{digits}.{decimal_digits}0") * scale}

    half = 0.5 if words.endswith("half") else 0.0
    return {value + half for value in (*groups, float(digits))}


def _groups(words: list[str]) -> list[int]:
    """The whole numbers that number words spell in turn: `nineteen ninety eight` gives 19 and 98.

    A word that cannot continue a number starts the next one.
    """
    groups: list[int] = []
    for word in words:
        last = groups[-1] if groups else 0
        if word in SCALES:
            # A scale multiplies only the lower digits: in "two thousand three hundred", the three.
            scale = SCALES[word]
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
