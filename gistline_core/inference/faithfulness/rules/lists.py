"""The numbers of a list's items, which state no fact."""

import re
from collections.abc import Iterator

from .mentions import Span

_MARKER = re.compile(
    r"""(?:(?P<line_start>^[ \t*#(]{0,8}) | [.:;][ ]{1,4}\(? | [ ]\( | [ ](?=\d\d?\)))
        (?P<number>\d\d?)(?=[.)]\**[ ]+\S)""",
    re.MULTILINE | re.VERBOSE,
)


def item_numbers(text: str) -> Iterator[Span]:
    """The offsets of each item's number.

    Inside a line, "Age: 45. Has a cough" looks like an item too, so there the numbers must count up from 1.
    """
    markers = list(_MARKER.finditer(text))
    last_two = max((marker.start() for marker in markers if marker["number"] == "2"), default=-1)
    expected = None
    for marker in markers:
        number = int(marker["number"])
        opens_a_list = number == 1 and marker.start() < last_two
        if marker["line_start"] is not None or opens_a_list or number == expected:
            expected = number + 1
            yield marker.span("number")
