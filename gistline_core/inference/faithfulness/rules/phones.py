"""Phone, card and account numbers, whose digits may be grouped in any way: 555-123-4567 is 5551234567."""

import re
from collections.abc import Iterator

from ..folding import lowered
from .mentions import Mention

# One dot is a decimal point, so only two or more of them group digits.
_GROUPED_DIGITS = re.compile(r"\d+(?:(?:\.\d+){2,}|(?:(?:\) ?|[ -])\d+)*)")
_FEWEST_DIGITS = 7


class PhoneNumbers:
    """The long runs of digits in a source."""

    def __init__(self, source: str) -> None:
        self._spellings = set(_GROUPED_DIGITS.findall(lowered(source)))
        self._digits = {digits for digits in map(_ungrouped, self._spellings) if len(digits) >= _FEWEST_DIGITS}

    def check(self, summary: str) -> Iterator[Mention]:
        """Each such run that the summary groups differently. Any other may be an amount, with a sign or a unit."""
        for match in _GROUPED_DIGITS.finditer(lowered(summary)):
            if match[0] not in self._spellings and _ungrouped(match[0]) in self._digits:
                yield Mention(*match.span(), is_supported=True)


def _ungrouped(spelling: str) -> str:
    return re.sub(r"\D", "", spelling)
