"""What the page is told about a row: its texts before the vote, and what the automatic checks found after it."""

from itertools import count, pairwise
from typing import Any

from gistline_core.inference.faithfulness.evidence import Passages
from gistline_core.inference.faithfulness.finding import DOUBTFUL_BELOW, Finding, Sentence, check_summary
from gistline_core.inference.sentences import sentence_spans
from gistline_core.report.sources import stretches_of
from gistline_core.serving.review.questions import Item


def view_of(item: Item) -> dict[str, Any]:
    """A row's summaries as numbered sentences, and its source as stretches that name the sentences they bear on.

    Neither the judge nor the rules have a part in this: the evidence is found by shared words alone.
    """
    passages = Passages(item.source)
    findings = [
        Finding(summary=summary, sentences=[Sentence(span=span) for span in sentence_spans(summary)])
        for summary in item.summaries
    ]
    for finding in findings:
        finding.add_evidence(passages)

    numbers = count()
    summaries = [[{"number": next(numbers), "text": text} for text in _sentence_texts(one)] for one in findings]
    evidence = [sentence.evidence for finding in findings for sentence in finding.sentences]
    stretches = stretches_of(item.source, evidence, whole=True)
    source = [{"text": stretch.text, "sentences": stretch.sentences} for stretch in stretches]
    return {"id": item.id, "summaries": summaries, "source": source}


def checks_of(item: Item) -> dict[str, Any]:
    """Whether the judge doubts a row's one summary (None if it did not read it), and what the rules find in it."""
    (summary,) = item.summaries
    return {
        "doubted": None if item.judge_score is None else item.judge_score < DOUBTFUL_BELOW,
        "unsupported": check_summary(summary, item.source).unsupported_texts,
    }


def _sentence_texts(finding: Finding) -> list[str]:
    """The text of each sentence, with the space that follows it."""
    starts = [sentence.span[0] for sentence in finding.sentences]
    return [finding.summary[start:end] for start, end in pairwise([*starts, len(finding.summary)])]
