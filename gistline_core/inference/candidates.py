"""Chooses one of a source's candidate outputs."""

from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from .engines import Candidate
from .faithfulness.rules import unsupported_spans
from .manifest import Decoding


def best_candidate(
    candidates: list[Candidate], source: str, decoding: Decoding, text_of: Callable[[list[int]], str]
) -> Candidate:
    """The best candidate: the likeliest beam, or the sample most like the others (MBR).

    Beams must come likeliest first. With `prefer_supported`, the fewest unsupported spans decide before all else.
    """
    if decoding.mbr_samples:
        candidates = _by_agreement(candidates)
    if decoding.prefer_supported and len(candidates) > 1:
        return min(candidates, key=lambda candidate: len(unsupported_spans(text_of(candidate.ids), source)))
    return candidates[0]


def _by_agreement(samples: list[Candidate]) -> list[Candidate]:
    """The samples, sorted so that the one that shares most unigrams and bigrams with the others comes first."""
    all_ngrams = [Counter[object]([*ids, *pairwise(ids)]) for ids, _ in samples]
    agreement = [sum(_overlap(ngrams, other) for other in all_ngrams) for ngrams in all_ngrams]
    order = sorted(range(len(samples)), key=lambda index: -agreement[index])
    return [samples[index] for index in order]


def _overlap(first: Counter[object], second: Counter[object]) -> float:
    """The F1 overlap of two bags of n-grams, from 0 to 1."""
    return 2 * (first & second).total() / max(1, first.total() + second.total())
