"""Turns a row whose source is too long into training pairs in which the source supports the summary.

Cutting the source and keeping the summary would teach a model to state what it has not read. In use, a model first
summarises each part of a long source, and then a digest of the whole. It is trained on the same two jobs.
"""

import math
from collections import Counter

import regex

from gistline_core.inference.faithfulness.rules import unsupported_spans
from gistline_core.inference.sentences import split_sentences, split_to_fit
from gistline_core.inference.vocabulary import Vocabulary

_MIN_SUPPORT = 0.8
"""The share of a sentence's words from the source, weighted by their rarity, that a supporting passage must have."""
_DIGEST_PASSAGES = 6
_SHORT_WORD = 3
"""In letters. A word this short that most parts have, such as "the", supports nothing."""
_STEM_LETTERS = 5
_STEM = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\w+")


def supported_pairs(source: str, summary: str, vocabulary: Vocabulary, room: int) -> list[tuple[str, str]]:
    """Pairs of a text of at most `room` tokens from the source, and the sentences of the summary that it supports.

    Each part of the source comes with the sentences that it supports best. Unless one part supports them all, a
    digest of the passages that bear most on the summary follows. Empty if nothing supports any sentence.
    """
    sentences = split_sentences(summary)
    parts = split_to_fit(source, vocabulary, room)
    stems_by_part = [_stems(part) for part in parts]
    part_counts = Counter(stem for stems in stems_by_part for stem in stems)
    # A word that every part has says next to nothing about where a sentence comes from.
    weights = {stem: math.log(len(parts) / count) + 0.1 for stem, count in part_counts.items()}

    def weight_of(stems: set[str]) -> float:
        return math.fsum(weights.get(stem, 0) for stem in stems)

    # A number or name that even the whole source lacks is no reason to prefer another part.
    unsupported_anyway = _unsupported(summary, source)

    def supports(passage: str, sentence: str) -> bool:
        stems = _stems(sentence)
        shared = stems & _stems(passage)
        shares_content = any(len(stem) > _SHORT_WORD or part_counts[stem] <= len(parts) / 2 for stem in shared)
        has_words = shares_content and weight_of(shared) >= _MIN_SUPPORT * weight_of(stems)
        return has_words and _unsupported(sentence, passage) <= unsupported_anyway

    sentences_by_part: dict[int, list[str]] = {}
    for sentence in sentences:
        stems = _stems(sentence)
        shared_weights = [weight_of(stems & part_stems) for part_stems in stems_by_part]
        best = shared_weights.index(max(shared_weights))
        if supports(parts[best], sentence):
            sentences_by_part.setdefault(best, []).append(sentence)
    pairs = [(parts[index], supported) for index, supported in sorted(sentences_by_part.items())]

    if not any(supported == sentences for _, supported in pairs):
        passages = split_to_fit(source, vocabulary, max(room // _DIGEST_PASSAGES, 1))
        digest = _digest(passages, {stem: weights[stem] for stem in _stems(summary) & weights.keys()})
        if supported := [sentence for sentence in sentences if supports(digest, sentence)]:
            pairs.append((digest, supported))

    separator = "\n" if "\n" in summary.strip() else " "
    return [(text, summary if supported == sentences else separator.join(supported)) for text, supported in pairs]


def _digest(passages: list[str], weights: dict[str, float]) -> str:
    """The few passages that together have the most weight of these stems, joined in their order in the source."""
    remaining = dict(weights)
    stems_by_passage = {index: _stems(passage) & weights.keys() for index, passage in enumerate(passages)}
    chosen = []
    for _ in range(min(_DIGEST_PASSAGES, len(passages))):
        gains = {index: math.fsum(remaining[stem] for stem in stems) for index, stems in stems_by_passage.items()}
        best = max(gains, key=gains.__getitem__)
        chosen.append(best)
        for stem in stems_by_passage.pop(best):
            remaining[stem] /= 10  # A second mention adds little, but more than an unrelated passage does.
    return " ".join(passages[index] for index in sorted(chosen))


def _unsupported(summary: str, source: str) -> set[str]:
    """The numbers, units, dates and names of the summary that the source lacks."""
    return {summary[start:end] for start, end in unsupported_spans(summary, source)}


def _stems(text: str) -> set[str]:
    """The first letters of each of the text's words, so that "refunded" matches "refund"."""
    return {word[:_STEM_LETTERS] for word in _STEM.findall(text.casefold())}
