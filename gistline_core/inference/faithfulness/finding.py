"""The result of checking one summary. Metrics, the report, `check` and the server all read this one result."""

from bisect import bisect_right
from collections.abc import Sequence

from pydantic import BaseModel

from ..sentences import sentence_spans
from .evidence import Passages
from .rules import Span, unsupported_spans

DOUBTFUL_BELOW = 50
"""The judge doubts a sentence whose score is under this."""


class Sentence(BaseModel):
    """One sentence of a summary. Its spans are offsets into the whole summary."""

    span: Span
    unsupported: list[Span] = []
    """The numbers, units, dates and names in it that the source lacks."""
    score: float | None = None
    """The judge's belief that the source implies it, from 0 to 100. None if the judge did not read it."""
    evidence: list[Span] = []
    """The passages that support it or come nearest, as offsets into the source. `add_evidence` finds them."""

    @property
    def doubted_by_judge(self) -> bool:
        """Whether the judge read the sentence and gave it a low score."""
        return self.score is not None and self.score < DOUBTFUL_BELOW


class Finding(BaseModel):
    """A summary, with what the rules and the judge found in each of its sentences."""

    summary: str
    sentences: list[Sentence] = []
    judged: bool = False
    """Whether the judge read the summary. The rules need no judge."""

    @property
    def confidence(self) -> float | None:
        """The judge's score for the weakest sentence, which is 0 for an empty summary. None if it was not judged."""
        if not self.judged:
            return None
        return min((sentence.score or 0.0 for sentence in self.sentences), default=0.0)

    @property
    def unsupported(self) -> list[Span]:
        """The start and end of each part of the summary that the source lacks, in order."""
        return [span for sentence in self.sentences for span in sentence.unsupported]

    @property
    def unsupported_texts(self) -> list[str]:
        """The words of each part of the summary that the source lacks, in order."""
        return [self.summary[start:end] for start, end in self.unsupported]

    @property
    def doubted_by_judge(self) -> bool:
        """Whether the judge read the summary, and either doubts a sentence or found no sentence."""
        return self.judged and (not self.sentences or any(sentence.doubted_by_judge for sentence in self.sentences))

    @property
    def doubtful(self) -> bool:
        """Whether a reader should check the summary: the rules or the judge object to it."""
        return bool(self.unsupported) or self.doubted_by_judge

    def add_evidence(self, passages: Passages) -> None:
        """Gives each sentence its evidence among the passages of the summary's source."""
        for sentence in self.sentences:
            sentence.evidence = passages.evidence(self.summary[slice(*sentence.span)])


def check_summary(summary: str, source: str, sentence_scores: Sequence[float] | None = None) -> Finding:
    """The finding for a summary: what the rules find against the source, and the judge's scores if those are given.

    It has no evidence yet, since that takes an index of the whole source, and most callers need only the spans.
    """
    sentences = [Sentence(span=span) for span in sentence_spans(summary)]
    starts = [sentence.span[0] for sentence in sentences]
    for start, end in unsupported_spans(summary, source):
        sentences[bisect_right(starts, start) - 1].unsupported.append((start, end))
    for sentence, score in zip(sentences, sentence_scores or [], strict=False):
        sentence.score = round(score, 2)
    return Finding(summary=summary, sentences=sentences, judged=sentence_scores is not None)
