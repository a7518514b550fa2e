"""A source as the report shows it: cut at the edges of its evidence, so that the page can mark each passage."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from gistline_core.inference.faithfulness.rules import Span
from gistline_core.scoring.metrics.rouge import words_in

_CONTEXT_CHARACTERS = 200  # what a shortened source keeps on each side of a passage, and at its two ends
_SHORTEST_GAP = 1000  # in characters; leaving out less is not worth the reader's loss


class Stretch(NamedTuple):
    """A part of a source that is evidence for the same sentences throughout, or for none."""

    start: int
    text: str
    sentences: Sequence[int] = ()
    """The numbers of the sentences for which it is evidence."""
    left_out: int = 0
    """How many characters after it the page leaves out."""


def stretches_of(source: str, evidence: Sequence[Sequence[Span]], whole: bool) -> list[Stretch]:
    """The source in stretches, given the evidence of each sentence.

    Unless it is to be `whole`, the middle of each long stretch that is no evidence is left out.
    """
    starting: dict[int, set[int]] = defaultdict(set)
    ending: dict[int, set[int]] = defaultdict(set)
    for number, passages in enumerate(evidence):
        for start, end in passages:
            starting[start].add(number)
            ending[end].add(number)

    stretches: list[Stretch] = []
    sentences: set[int] = set()
    for start, end in pairwise(sorted({0, *starting, *ending, len(source)})):
        sentences = (sentences - ending[start]) | starting[start]
        stretch = Stretch(start, source[start:end], sorted(sentences))
        stretches += [stretch] if whole or sentences else _shortened(stretch)
    return stretches


def nearest(sentence: str, source: str, passages: Sequence[Span]) -> Span | None:
    """Of these passages of the source, the one that shares most with the sentence. None if there are none.

    A shared word counts by its letters, since short words are common and say little.
    """
    words = set(words_in(sentence, stem=True))

    def shared_letters(passage: Span) -> int:
        return sum(map(len, words.intersection(words_in(source[slice(*passage)], stem=True))))

    return max(passages, key=shared_letters, default=None)


def _shortened(stretch: Stretch) -> Iterator[Stretch]:
    """Yields the two ends of a long stretch, or a short one as it is."""
    gap = len(stretch.text) - 2 * _CONTEXT_CHARACTERS
    if gap < _SHORTEST_GAP:
        yield stretch
    else:
        yield Stretch(stretch.start, stretch.text[:_CONTEXT_CHARACTERS], left_out=gap)
        yield Stretch(stretch.start + _CONTEXT_CHARACTERS + gap, stretch.text[-_CONTEXT_CHARACTERS:])
