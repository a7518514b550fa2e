"""What every rule gives: the places where a summary mentions a fact, and whether the source has that fact."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

Span = tuple[int, int]


class Mention(NamedTuple):
    """A number, time, date or name in a summary: its offsets, and whether the source has it."""

    start: int
    end: int
    is_supported: bool


class Checker(Protocol):
    """The facts of one kind in a source."""

    def check(self, summary: str) -> Iterator[Mention]:
        """Each mention of such a fact in the summary."""


def without_overlaps(mentions: Iterable[Mention], length: int) -> Iterator[Mention]:
    """The mentions in a text of this length, except those that overlap an earlier one."""
    taken = bytearray(length)
    for mention in mentions:
        start, end, _ = mention
        if not any(taken[start:end]):
            taken[start:end] = b"\1" * (end - start)
            yield mention


def merged(spans: list[Span], text: str) -> list[Span]:
    """The spans in order, with those that only a space or a joining mark separates as one."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and text[result[-1][1] : start] in ("", " ", "-", "–", "/", ":"):
            result[-1] = (result[-1][0], end)
        else:
            result.append((start, end))
    return result
