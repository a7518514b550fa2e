"""The test rows as the report shows them: the answers side by side, with what is doubtful in each marked."""

from itertools import chain, islice, pairwise, repeat
from typing import Any, NamedTuple

from gistline_core.inference.sentences import sentence_spans
from gistline_core.inference.support.spans import Span, unsupported_spans
from gistline_core.report.findings import Findings
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.judge import DOUBTFUL
from gistline_core.scoring.metrics import direction


class Sentence(NamedTuple):
    pieces: list[tuple[str, bool]]
    """Its text, with whether each piece is unsupported."""
    faithfulness: float | None = None


class ShownOutput(NamedTuple):
    system: str
    sentences: list[Sentence]
    score: float | None = None


class ShownRow(NamedTuple):
    number: int
    source: str
    columns: dict[str, Any]
    answers: list[ShownOutput]
    scores: dict[str, float | None]


def shown_rows(findings: Findings) -> list[ShownRow]:
    """At most `report.max_rows`, and the most doubtful first."""
    candidate, metric = findings.candidate, findings.metric
    systems = {findings.title(findings.rival): findings.baselines[findings.rival]} if findings.rival else {}
    systems[findings.model] = candidate
    records = {title: list(system.predictions()) for title, system in systems.items()}
    judged = {
        title: _sentence_scores(system) for title, system in {**systems, "Reference": candidate.references}.items()
    }
    ours, marks = records[findings.model], "unsupported" in candidate.metrics

    def doubt(number: int) -> tuple[float, float]:
        record, sentences = ours[number], judged[findings.model].get(number) or [100]
        return -bool(record.get("unsupported_spans")) - (min(sentences) < DOUBTFUL), direction(metric) * (
            record[metric] or 0
        )

    def shown(number: int) -> ShownRow:
        record = ours[number]
        texts = {"Reference": (record["targets"][0], None)} | {
            title: (rows[number]["prediction"], rows[number][metric]) for title, rows in records.items()
        }
        answers = [
            ShownOutput(
                title,
                marked(text, unsupported_spans(text, record["source"]) if marks else [], judged[title].get(number)),
                score,
            )
            for title, (text, score) in texts.items()
        ]
        scores = {name: record[name] for name in candidate.metrics}
        if findings.rival and None not in (both := (record[metric], answers[1].score)):
            scores["gain"] = direction(metric) * (both[0] - both[1])
        return ShownRow(number + 1, record["source"], candidate.columns[number], answers, scores)

    return list(map(shown, sorted(range(len(ours)), key=doubt)[: findings.parameters.report.max_rows]))


def marked(text: str, unsupported: list[Span], scores: list[float] | None) -> list[Sentence]:
    starts = [0, *(start for start, _ in islice(sentence_spans(text), 1, None)), len(text)]
    sentences = []
    for (start, end), score in zip(pairwise(starts), chain(scores or [], repeat(None)), strict=False):
        edges = sorted({start, end, *(edge for span in unsupported for edge in span if start < edge < end)})
        pieces = [(text[left:right], any(a <= left < b for a, b in unsupported)) for left, right in pairwise(edges)]
        sentences.append(Sentence(pieces, score))
    return sentences


def _sentence_scores(system: Evaluation | None) -> dict[int, list[float] | None]:
    return (
        dict(enumerate(system.statistics("faithfulness").details or []))
        if system and "faithfulness" in system.metrics
        else {}
    )
