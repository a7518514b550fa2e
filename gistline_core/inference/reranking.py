"""Chooses one of a source's candidate outputs."""

from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from .faithfulness.rules import unsupported_spans
from .manifest import Decoding


def best_candidate(
    candidates: list[list[int]], source: str, decoding: Decoding, text_of: Callable[[list[int]], str]
) -> list[int]:
    """Beams come with the likeliest first. Of samples, the one most like the others is the safest (MBR)."""
    if decoding.mbr_samples:
        grams = [Counter[object]([*ids, *pairwise(ids)]) for ids in candidates]
        agreement = [sum(_overlap(one, other) for other in grams) for one in grams]
        candidates = [ids for _, ids in sorted(zip(agreement, candidates, strict=True), key=lambda pair: -pair[0])]
    if decoding.prefer_supported and len(candidates) > 1:
        return min(candidates, key=lambda ids: len(unsupported_spans(text_of(ids), source)))
    return candidates[0]


def _overlap(one: Counter[object], other: Counter[object]) -> float:
    return 2 * (one & other).total() / max(1, one.total() + other.total())
