"""Numbers, units, times, dates and names that a summary has and its source does not.

The rules are for English, and in any other language they compare only digits. Each kind of fact has a class that
reads a source once, and then checks a summary's mentions of that kind against it.
"""

import functools

from ...english import is_english
from .dates import Dates
from .digits import Digits
from .mentions import Checker, Span, merged, without_overlaps
from .names import Names
from .phones import PhoneNumbers
from .quantities import Quantities
from .times import Times


def unsupported_spans(summary: str, source: str) -> list[Span]:
    """The start and end of each number, unit, time, date or name in the summary that the source lacks, in order.

    Neighbouring ones are merged into one span.
    """
    if_english = _unsupported(summary, _checkers(source, in_english=True))
    otherwise = _unsupported(summary, _checkers(source, in_english=False))
    # The language is asked only where it matters, since its detector takes over a second to load.
    if if_english == otherwise or (is_english(summary) and is_english(source)):
        return if_english
    return otherwise


def _unsupported(summary: str, checkers: tuple[Checker, ...]) -> list[Span]:
    """The merged spans of the summary's mentions that these checkers do not find in their source."""
    mentions = without_overlaps((mention for checker in checkers for mention in checker.check(summary)), len(summary))
    return merged([(start, end) for start, end, is_supported in mentions if not is_supported], summary)


@functools.lru_cache(maxsize=4)  # Callers check many sentences or candidates against one source in turn.
def _checkers(source: str, in_english: bool) -> tuple[Checker, ...]:
    """The checkers for a source. An earlier one takes words from a later: "3 pm" is no quantity, and "USD" no name."""
    if in_english:
        return Times(source), PhoneNumbers(source), Quantities(source), Dates(source), Names(source)
    return PhoneNumbers(source), Digits(source)
