"""Reads the amounts in a lowered text: each number with its sign, its scale and its unit or currency."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from ..numbers import SCALES, Number, exact, numbers_in
from .lexicon import FUNCTION_WORDS
from .units import KILOMETRE, METRE, Unit, currencies_before, units_after

Reading = tuple[float, Unit | None]

_SHORT_SCALES = {"k": 10**3, "grand": 10**3, "lakh": 10**5, "crore": 10**7}
_SHORT_SCALES |= dict.fromkeys(["m", "mm", "mn", "mln", "mil", "mio"], SCALES["million"])
_SHORT_SCALES |= dict.fromkeys(["b", "bn", "bln", "bil"], SCALES["billion"])
_SHORT_SCALES |= dict.fromkeys(["t", "tn", "trn"], SCALES["trillion"])
_SHORT_SCALE = re.compile(rf"[ )]?({'|'.join(_SHORT_SCALES)})\b(?![/&.'-][a-z]\b|-shirt)")
_ALSO_UNITS = {"m": METRE, "k": KILOMETRE}  # as in "a 5m wall" and "a 10k run"

# A hyphen is a sign only where it joins nothing. At the start of a line it may be a bullet.
_MINUS = re.compile(r"(?:(?<=[^\d\s] )-|(?<=[(=:~])-|(?<!or )\bminus )$")
_MAYBE_MINUS = re.compile(
    r"(?<!\w)-$|\b(?:minus|negative|below|down|fell|fall\w*|drop\w*|declin\w*|decreas\w*|reduc\w*|shr[aiu]nk|lower|cuts?"
    r"|los[est]\w*|deficit|overdra\w*|owe[ds]?|debit\w*|debt|discount\w*)\b"
)
_ITEM = re.compile(r"(?:^|[\n,;:])[ *•-]*((?:\w+ )+)-$")
_WINDOW = 30  # how many characters on each side of a number are looked at
_RANGE = re.compile(r" ?- ?| to | or |-to-")

# Words that imply a number without being one.
_IMPLIED: dict[str, float] = {
    "a": 1,
    "an": 1,
    "once": 1,
    "single": 1,
    "twice": 2,
    "both": 2,
    "couple": 2,
    "pair": 2,
    "double": 2,
}
_IMPLIED |= {"doubled": 2, "twins": 2, "thrice": 3, "triple": 3, "tripled": 3, "trio": 3, "dozen": 12}
_IMPLIED |= {"half": 0.5, "quarter": 0.25}
_IMPLYING_WORD = re.compile(rf"\b({'|'.join(_IMPLIED)})\b(?=( of)?( an?\b)?)")
_IMPLIED_AMOUNTS = {"fortnight": "2 weeks", "half": "50%", "quarter": "25%", "half a million": "500,000"}
_IMPLIED_AMOUNTS |= {"and a half": "1.5"}
_DECADES = ["twenties", "thirties", "forties", "fifties", "sixties", "seventies", "eighties", "nineties"]
_IMPLIED_AMOUNTS |= {word: f"{tens}0s, 19{tens}0s" for tens, word in enumerate(_DECADES, 2)}


@dataclass
class Amount:
    """A number in a text with what qualifies it. Its offsets include a sign, a currency, a scale and a unit."""

    start: int
    end: int
    values: set[float]
    """The sizes that it may have, without a sign. There are none if it has too many digits."""
    signs: tuple[int, ...] = (1,)
    units: frozenset[Unit] = frozenset()
    """The units that its spelling may mean."""
    scale: int = 1
    as_unit: Reading | None = None
    """What it means if its scale is really a unit."""

    @property
    def readings(self) -> list[Reading]:
        """Each value and unit that it may mean."""
        units: list[Unit | None] = [*self.units] or [None]
        readings = [(exact(sign * value), unit) for sign in self.signs for value in self.values for unit in units]
        return [*readings, self.as_unit] if self.as_unit else readings


def amounts_in(text: str) -> list[Amount]:
    """Each amount in the text, in order. The two ends of a range share a scale and a unit."""
    amounts: list[Amount] = []
    for number in numbers_in(text):
        amounts.append(_amount(text, number, earliest=amounts[-1].end if amounts else 0))
    for low, high in pairwise(amounts):
        is_between = text[low.end : high.start] == " and " and text.endswith("between ", 0, low.start)
        if is_between or _RANGE.fullmatch(text, low.end, high.start):
            _share(low, high)
        elif text[low.end : high.start] in (" ", " and ") and _is_money(low, 1) and _is_money(high, 0.01):
            low.values |= {max(low.values) + max(high.values) / 100}  # as in "forty dollars and fifty cents"
    return amounts


def implied_readings(text: str) -> Iterator[Reading]:
    """What words such as "both" and "a" imply. One has a unit only if that follows it, as in "half an hour"."""
    for match in _IMPLYING_WORD.finditer(text):
        value = _IMPLIED[match[1]]
        units, _ = units_after(text, max(match.end(), match.end(2), match.end(3)))
        yield value, None
        yield from ((value, unit) for unit in units)
    for words, meaning in _IMPLIED_AMOUNTS.items():
        if words in text:
            yield from (reading for amount in amounts_in(meaning) for reading in amount.readings)


def _amount(text: str, number: Number, earliest: int) -> Amount:
    """The amount around a number. It starts no sooner than `earliest`, where the one before it ends."""
    currencies, start = currencies_before(text, number.start, earliest)
    amount = Amount(start, number.end, set(number.readings), scale=number.scale)

    short_scale = _SHORT_SCALE.match(text, number.end)
    if short_scale and (currencies or short_scale[1] != "mm"):
        if short_scale[1] in _ALSO_UNITS and amount.values and not currencies:
            amount.as_unit = max(amount.values), _ALSO_UNITS[short_scale[1]]
        amount.end, amount.scale = short_scale.end(), _SHORT_SCALES[short_scale[1]]
        amount.values = {value * amount.scale for value in amount.values}

    units, end = units_after(text, amount.end)
    if not currencies or units & currencies:
        amount.end = end
    amount.units = (units & currencies or currencies) if currencies else units

    before = max(0, start - _WINDOW)
    if currencies and (_follows_an_item(text, before, start) or text.endswith("(", start, number.start)):
        amount.signs = (1, -1)  # "Lamp -$40" may be a price, and "$(3.2)" is a loss of $3.2
    elif minus := _MINUS.search(text, max(before, earliest), start):
        amount.start, amount.signs = minus.start(), (-1,)
    elif text.endswith("-", start, number.start):  # as in $-5
        amount.signs = (-1,)
    elif _MAYBE_MINUS.search(text, before, start) or _MAYBE_MINUS.search(text, end, end + _WINDOW):
        amount.signs = (1, -1)  # "fell 5%" says what "-5%" says
    return amount


def _follows_an_item(text: str, earliest: int, position: int) -> bool:
    """Whether a hyphen before this offset follows an item's name, as in a price list, and not part of a sentence."""
    item = _ITEM.search(text, earliest, position)
    return item is not None and FUNCTION_WORDS.isdisjoint(item[1].split())


def _is_money(amount: Amount, size: float) -> bool:
    """Whether the amount is in a currency's unit of this size: 1 for dollars, and 0.01 for cents."""
    return bool(amount.values) and any(unit.kind == "money" and unit.size == size for unit in amount.units)


def _share(low: Amount, high: Amount) -> None:
    """Gives each end of a range what only the other spells out, as in "$3-4 million"."""
    if low.scale == 1 and high.scale > 1:
        low.values |= {value * high.scale for value in low.values}
    low.units = low.units or high.units
    high.units = high.units or frozenset(unit for unit in low.units if unit.kind == "money")
