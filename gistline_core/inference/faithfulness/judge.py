"""A model's opinion on whether a source implies each sentence of a summary."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

from ..sentences import split_sentences
from .claims import claims_in
from .evidence import Passages
from .finding import Finding, Sentence, check_summary

DOUBT_PER_SPAN = 0.1
"""The factor on a sentence's score for each unsupported number or name in it, since the judge overlooks many."""
DOUBT_PER_LONGER_NAME = 0.7
"""The same for a name of which the source has only a part. The rules allow that, and it is often invented."""
_TWO_NAMES = re.compile(r"\b(?!The )(?=([A-Z][a-z]{2,}) ([A-Z][a-z]{2,})\b(?![:*]))")
_SPEAKER = re.compile(r"^[\w ]{1,20}: ")
_LAYOUT = re.compile(
    r"""
      \d{1,2}[.)] | \W+                                    # a list's number, or a rule
    | (?:\#+[ ]|\*\*) \** (?:\w+[ ]){0,2}\w+ :?\**:?       # a Markdown heading of up to three words
    | (?:\w+[ ]){0,2}\w+:                                  # or a plain one
    | (?:here|below)\b .{0,60} summary .{0,60} :           # an LLM's preamble
    """,
    re.VERBOSE | re.IGNORECASE,
)
_PIECE = re.compile(r"\S.{0,598}\S(?!\S)|\S{1,600}")  # a longer sentence is judged in pieces, cut at spaces
_MIN_COPIED_WORDS = 5  # a sentence this long that is copied from the source needs no judging


class _Question(NamedTuple):
    """What decides a sentence's score."""

    sentence: Sentence
    pairs: list[tuple[str, str]]
    """Its claims, each after the part of the source that bears on it."""
    doubt: float
    """The factor for its numbers and names."""


class Judge(ABC):
    """A model that scores how well a source supports each sentence of a summary."""

    room: int
    """The most tokens of a source that it is given beside a claim."""
    precision: str
    """Such as `int8` or `fp32`. A judge's scores in two precisions differ too much to be paired."""

    @abstractmethod
    def tokens_in(self, text: str) -> int:
        """The number of tokens that a text takes of the judge's `room`."""

    @abstractmethod
    def implies(self, pairs: list[tuple[str, str]]) -> Iterable[float]:
        """For each pair of a text and a claim, the probability that the text implies the claim."""

    def findings(self, sources: Sequence[str], summaries: Sequence[str]) -> list[Finding]:
        """A finding for each summary, in which each sentence has its evidence and the score of its weakest claim."""
        findings = [check_summary(summary, source) for summary, source in zip(summaries, sources, strict=True)]
        passages = {source: Passages(source) for source in set(sources)}
        questions: list[_Question] = []
        for finding, source in zip(findings, sources, strict=True):
            finding.add_evidence(passages[source])
            questions += self._questions(finding, passages[source])

        pairs = list(dict.fromkeys(pair for question in questions for pair in question.pairs))
        probabilities = dict(zip(pairs, self.implies(pairs), strict=True))
        for question in questions:
            weakest = min((probabilities[pair] for pair in question.pairs), default=1.0)
            question.sentence.score = round(100 * weakest * question.doubt, 2)
        return [finding.model_copy(update={"judged": True}) for finding in findings]

    def _questions(self, finding: Finding, passages: Passages) -> Iterator[_Question]:
        """The question about each sentence of a summary.

        A copied sentence has no claims to ask about, and neither has mere layout that other sentences follow.
        """
        statements = _statements(passages.source)
        for sentence in finding.sentences:
            text = finding.summary[slice(*sentence.span)]
            doubt = DOUBT_PER_SPAN ** len(sentence.unsupported)
            is_layout = sentence is not finding.sentences[-1] and _LAYOUT.fullmatch(text)
            if is_layout or _words(text) in statements:
                yield _Question(sentence, [], doubt)
                continue

            longer_names = sum(passages.has(first) != passages.has(last) for first, last in _TWO_NAMES.findall(text))
            claims = [claim for piece in _PIECE.findall(text) for claim in claims_in(piece)]
            pairs = [(passages.context(claim, self.room, self.tokens_in), claim) for claim in claims]
            yield _Question(sentence, pairs, doubt * DOUBT_PER_LONGER_NAME**longer_names)


def _statements(source: str) -> set[tuple[str, ...]]:
    """The words of each longer sentence of the source that is not a question, with and without its "Speaker: "."""
    sentences = [sentence for sentence in split_sentences(source) if not sentence.endswith("?")]
    statements = {_words(text) for sentence in sentences for text in (sentence, _SPEAKER.sub("", sentence))}
    return {words for words in statements if len(words) >= _MIN_COPIED_WORDS}


def _words(text: str) -> tuple[str, ...]:
    """The text's words, case-folded, and its symbols and signs: "70" is no copy of "<70" or "-70"."""
    return tuple(regex.findall(r"\d+(?:[.,/:–-]\d+)+|[\w\p{N}]+|[\p{S}%]|(?<!\w)-(?=\d)", text.casefold()))
