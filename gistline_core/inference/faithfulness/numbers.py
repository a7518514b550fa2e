"""The numbers in an English text, in digits or in words."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_SMALL = """zero one two three four five six seven eight nine ten
    eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fifth": 5, "eighth": 8, "ninth": 9, "twelfth": 12}
_VALUES = {word: value for value, word in enumerate(_SMALL.split())}
_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_VALUES |= {re.sub("y$", "ie", word) + "th": value for word, value in _VALUES.items()} | _ORDINALS
_SCALES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "bn": 10**9}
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
    start: int
    end: int
    readings: frozenset[float]
    """The words `one twenty` may be 120, or 1 and 20."""


def numbers_in(text: str) -> Iterator[Number]:
    for found in _NUMBER.finditer(text):
        if digits := found["digits"]:
            value, scale = float(digits.replace(",", "")), (found["scale"] or "").lower()
            # A short scale may be a unit instead: 5m.
            readings = {value * _SCALES[scale]} if scale in _SCALES else {value, value * _SHORT_SCALES.get(scale, 1)}
        else:
            readings = _spoken(found[0].lower())
        yield Number(found.start(), found.end(), frozenset(round(value, 6) for value in readings))


def _spoken(words: str) -> set[float]:
    whole, *decimals = (_groups(re.findall(r"\w+", part)) for part in words.split("point"))
    joined = "".join(map(str, whole))
    if decimals:
        return {float(f"{joined}.{''.join(map(str, decimals[0]))}0")}
    return {value + 0.5 * words.endswith("half") for value in (*whole, float(joined))}


def _groups(words: list[str]) -> list[int]:
    """`Nineteen ninety eight` is 19 and 98: a word that cannot go on with a number starts the next."""
    groups: list[int] = []
    for word in words:
        last = groups[-1] if groups else 0
        if scale := _SCALES.get(word):
            below = last % (1000 if scale == 100 else 1000 * scale)
            groups[-1:] = [last - below + (below or 1) * scale]
        elif (value := 0 if word in ("oh", "o") else _VALUES.get(word)) is not None:
            goes_on = value and last >= 20 and last % (10 if value < 10 else 100) == 0
            groups[-1:] = [last + value] if goes_on else [*groups[-1:], value]
    return groups
