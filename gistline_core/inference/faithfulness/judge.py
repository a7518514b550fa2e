"""A model's opinion on whether a source implies each sentence of a summary."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import regex

from ..families.family import Family
from ..sentences import split_sentences, split_to_fit
from ..spelling import Spelling
from ..vocabulary import Vocabulary
from .finding import Finding, check_summary
from .rules import unsupported_spans

# The form in which flan-T5 was taught entailment.
QUESTION = """{source}

Based on the paragraph above can we conclude that "{sentence}"?

OPTIONS:
- Yes
- It's impossible to say
- No"""
DOUBT_PER_SPAN = 0.3
"""The factor on a sentence's score for each unsupported number or name in it, since the judge overlooks many."""
_SPEAKER = re.compile(r"^[\w ]{1,20}: ")
_WINDOW_TOKENS = 1024  # the most that a judge reads at once
_SPARE_TOKENS = 8  # left free in the window, for special tokens
_SENTENCE_CHARACTERS = 600  # a longer sentence is cut
_MIN_COPIED_WORDS = 5  # a sentence this long that is copied from the source needs no judging
_CONVINCING_PROBABILITY = 0.8  # above this, no more of the source is read


class Judge(ABC):
    """A model that scores how well a source supports each sentence of a summary."""

    vocabulary: Vocabulary
    limit: int
    """The most tokens that a part of a source and a sentence may have together."""
    precision: str
    """`int8` or `fp32`. A judge's scores in the two differ too much to be paired."""

    @abstractmethod
    def implies(self, pairs: list[tuple[str, str]]) -> Iterable[float]:
        """For each pair of a source and a sentence, the probability that the source implies the sentence."""

    def findings(self, sources: Sequence[str], summaries: Sequence[str]) -> list[Finding]:
        """A finding for each summary, with a score for each of its sentences."""
        scores = self.sentence_scores(sources, summaries)
        return [check_summary(*row) for row in zip(summaries, sources, scores, strict=True)]

    def sentence_scores(self, sources: Sequence[str], summaries: Sequence[str]) -> list[list[float]]:
        """For each summary, a score from 0 to 100 for each sentence: how surely the source supports it.

        A long source is read in parts, the likeliest first, until one supports the sentence.
        """
        scores = [[0.0] * len(split_sentences(summary)) for summary in summaries]

        # For each undecided sentence (its row, position and text), the parts of its source that are still to be read.
        unread: dict[tuple[int, int, str], list[str]] = {}
        spellings: dict[int, Spelling] = {}
        for row, (source, summary) in enumerate(zip(sources, summaries, strict=True)):
            statements = _statements(source)
            spellings[row] = Spelling(source, self.vocabulary)
            readable_source = spellings[row].encode(source)
            for position, sentence in enumerate(split_sentences(summary)):
                words = _words(sentence)
                if len(words) >= _MIN_COPIED_WORDS and words in statements:
                    scores[row][position] = 100.0
                else:
                    unread[row, position, sentence] = self._parts(readable_source, spellings[row].encode(sentence))

        while unread:
            pairs = [
                (parts.pop(), spellings[row].encode(sentence[:_SENTENCE_CHARACTERS]))
                for (row, _, sentence), parts in unread.items()
            ]
            for key, probability in zip(list(unread), self.implies(pairs), strict=True):
                row, position, sentence = key
                penalty = DOUBT_PER_SPAN ** len(unsupported_spans(sentence, sources[row]))
                scores[row][position] = max(scores[row][position], 100 * probability * penalty)
                if probability > _CONVINCING_PROBABILITY or not unread[key]:
                    del unread[key]
        return scores

    def _parts(self, source: str, sentence: str) -> list[str]:
        """The source in parts that fit beside the sentence. The part that shares most words with it comes last."""
        question_ids = self.vocabulary.encode([QUESTION.format(source="", sentence=sentence[:_SENTENCE_CHARACTERS])])[0]
        room = max(self.limit - len(question_ids) - _SPARE_TOKENS, self.limit // 4)
        if self.vocabulary.fits(source, room):
            return [source]

        words = set(_words(sentence))
        parts = split_to_fit(source, self.vocabulary, room)
        return sorted(parts, key=lambda part: len(words.intersection(_words(part))))


def window_of(family: Family) -> int:
    """The most tokens that this model reads at once as a judge."""
    return int(min(_WINDOW_TOKENS, family.positions("encoder")))


def _statements(source: str) -> set[tuple[str, ...]]:
    """The words of each sentence of the source that is not a question, without a leading "Speaker: "."""
    return {_words(_SPEAKER.sub("", sentence)) for sentence in split_sentences(source) if not sentence.endswith("?")}


def _words(text: str) -> tuple[str, ...]:
    """The text's words, case-folded, and its symbols and signs: "70" is no copy of "<70" or "-70"."""
    return tuple(regex.findall(r"\d+(?:[.,/:–-]\d+)+|[\w\p{N}]+|[\p{S}%]|(?<!\w)-(?=\d)", text.casefold()))
