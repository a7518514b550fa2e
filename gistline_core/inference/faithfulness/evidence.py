"""Finds the passages of a source that bear on a sentence, by the words that they share."""

import math
from collections import defaultdict
from collections.abc import Iterator

import regex

from ..sentences import sentence_spans
from .rules import Span

# In scripts that are written without spaces, each character stands for a word.
_TERM = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\w+")
_STEM_LETTERS = 5
_LONGEST_PASSAGE = regex.compile(r"\S.{0,398}\S(?!\S)|\S{1,400}")  # cuts a longer sentence, at a space if it has one
_PASSAGES_PER_TERM = 50  # a commoner term says little, and following it everywhere would take quadratic time
_EVIDENCE_PASSAGES = 3
_LEAST_NEW_SHARE = 0.25  # of the best passage's relevance, which a further one must add to count as evidence
_REPEAT_DISCOUNT = 0.3  # the factor on a term's weight once a chosen passage has it


class Passages:
    """A source's passages, which are its sentences, and an index of their terms."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.spans: list[Span] = [
            passage.span()
            for start, end in sentence_spans(source)
            for passage in _LONGEST_PASSAGE.finditer(source, start, end)
        ]
        self._index: dict[str, list[int]] = defaultdict(list)
        for number, (start, end) in enumerate(self.spans):
            for term in _terms(source[start:end]):
                self._index[term].append(number)

    def evidence(self, sentence: str) -> list[Span]:
        """The few passages that support the sentence or come nearest to it, in the source's order.

        There are none if the source has no word of the sentence.
        """
        chosen: list[tuple[int, float]] = []
        for number, relevance in self.ranked(sentence, repeat_discount=0):
            if len(chosen) == _EVIDENCE_PASSAGES or (chosen and relevance < _LEAST_NEW_SHARE * chosen[0][1]):
                break
            chosen.append((number, relevance))
        return [self.spans[number] for number, _ in sorted(chosen)]

    def ranked(self, sentence: str, repeat_discount: float = _REPEAT_DISCOUNT) -> Iterator[tuple[int, float]]:
        """The number and the relevance of each passage that shares a term with the sentence, the most relevant first.

        A rare term weighs more (inverse document frequency), and less once an earlier passage has it. So the first few
        passages together cover the sentence.
        """
        weights = {
            term: math.log((len(self.spans) + 1) / len(self._index[term]))
            for term in _terms(sentence)
            if term in self._index
        }
        shared: dict[int, list[str]] = defaultdict(list)
        for term in weights:
            for number in self._index[term][:_PASSAGES_PER_TERM]:
                shared[number].append(term)

        while shared:
            relevance = {number: sum(weights[term] for term in terms) for number, terms in shared.items()}
            best = max(relevance, key=lambda number: (relevance[number], -number))
            yield best, relevance[best]
            for term in shared.pop(best):
                weights[term] *= repeat_discount


def _terms(text: str) -> list[str]:
    """The distinct stems of a text's words, in order."""
    return list(dict.fromkeys(word[:_STEM_LETTERS] for word in _TERM.findall(text.casefold())))
