"""Finds the passages of a source that bear on a sentence, by the words that they share."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain, islice

import regex

from ..sentences import sentence_spans
from .rules import Span

# In scripts that are written without spaces, each character stands for a word.
_TERM = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\w+")
_STEM_LETTERS = 5
_TURN = regex.compile(r"^(?P<speaker>\w[\w .#-]{0,29}: ).*", regex.MULTILINE)
_LONGEST_PASSAGE = regex.compile(r"\S.{0,398}\S(?!\S)|\S{1,400}")  # cuts a longer sentence, at a space if it has one
_CANDIDATES = 200  # the passages that are ranked for a sentence; ranking all would take quadratic time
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
        self._terms = [set(_terms(source[start:end])) for start, end in self.spans]
        self._index: dict[str, list[int]] = defaultdict(list)
        for number, terms in enumerate(self._terms):
            for term in terms:
                self._index[term].append(number)
        self._turns = list(_TURN.finditer(source))
        self._tokens: dict[int, int] = {}

    def has(self, word: str) -> bool:
        """Whether the source has a word that begins as this one does."""
        return all(term in self._index for term in _terms(word))

    def evidence(self, sentence: str) -> list[Span]:
        """The few passages that support the sentence or come nearest to it, in the source's order.

        There are none if the source has no word of the sentence.
        """
        chosen: list[tuple[int, float]] = []
        for number, relevance in self._ranked(sentence, repeat_discount=0):
            if len(chosen) == _EVIDENCE_PASSAGES or (chosen and relevance < _LEAST_NEW_SHARE * chosen[0][1]):
                break
            chosen.append((number, relevance))
        return [self.spans[number] for number, _ in sorted(chosen)]

    def context(self, claim: str, room: int, tokens_in: Callable[[str], int]) -> str:
        """As much of the source as fits in `room` tokens, in its own order. What bears on the claim goes in first."""
        chosen: set[int] = set()
        for number in self._in_order_of_use(claim):
            if number in chosen or not 0 <= number < len(self.spans):
                continue
            if number not in self._tokens:
                self._tokens[number] = tokens_in(self.source[slice(*self.spans[number])])
            if chosen and self._tokens[number] > room:
                break
            chosen.add(number)
            room -= self._tokens[number]

        texts = []
        for number in sorted(chosen):
            start, end = self.spans[number]
            speaker = "" if number - 1 in chosen else self._speaker_before(start)
            texts.append(speaker + self.source[start:end])
        return " ".join(texts)

    def _in_order_of_use(self, claim: str) -> Iterator[int]:
        """The passages' numbers, with repeats: the most relevant few, each relevant one with its neighbours, and all.

        The neighbours hold what a pronoun means, and the question that an answer is to.
        """
        relevant = (number for number, _ in self._ranked(claim))
        best = list(islice(relevant, _EVIDENCE_PASSAGES))
        yield from best
        for number in chain(best, relevant):
            yield from (number, number + 1, number - 1)
        yield from range(len(self.spans))

    def _speaker_before(self, offset: int) -> str:
        """The label, such as "Agent: ", of the dialogue's turn that this offset is in the middle of. Else empty."""
        begun = bisect_right(self._turns, offset, key=lambda turn: turn.end("speaker"))
        if begun and offset < self._turns[begun - 1].end():
            return str(self._turns[begun - 1]["speaker"])
        return ""

    def _ranked(self, sentence: str, repeat_discount: float = _REPEAT_DISCOUNT) -> Iterator[tuple[int, float]]:
        """The number and the relevance of each passage that shares a term with the sentence, the most relevant first.

        A rare term weighs more (inverse document frequency), and less once an earlier passage has it. So the first few
        passages together cover the sentence.
        """
        weights = {
            term: math.log((len(self.spans) + 1) / len(self._index[term]))
            for term in _terms(sentence)
            if term in self._index
        }
        rarest_first = sorted(weights, key=lambda term: -weights[term])
        candidates = islice(chain.from_iterable(self._index[term] for term in rarest_first), _CANDIDATES)
        shared = {number: [term for term in weights if term in self._terms[number]] for number in candidates}

        while shared:
            relevance = {number: sum(weights[term] for term in terms) for number, terms in shared.items()}
            best = max(relevance, key=lambda number: (relevance[number], -number))
            yield best, relevance[best]
            for term in shared.pop(best):
                weights[term] *= repeat_discount


def _terms(text: str) -> list[str]:
    """The distinct stems of a text's words, in order."""
    return list(dict.fromkeys(word[:_STEM_LETTERS] for word in _TERM.findall(text.casefold())))
