"""The test rows as the report shows them: the outputs side by side, with what is doubtful in each marked."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from gistline_core.inference.faithfulness.evidence import Passages
from gistline_core.inference.faithfulness.finding import DOUBTFUL_BELOW, Finding, check_summary
from gistline_core.inference.faithfulness.rules import Span
from gistline_core.report.contents import ReportContents
from gistline_core.report.references import closest_first
from gistline_core.report.sources import Stretch, nearest, stretches_of
from gistline_core.report.status import is_withheld
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.metrics import direction
from gistline_core.scoring.metrics.faithfulness import UNSUPPORTED

# Both are counts of the characters of text that the page has so far.
_WHOLE_SOURCES_UNTIL = 5_000_000
_ROWS_UNTIL = 20_000_000


class ShownSentence(NamedTuple):
    """One sentence of an output, with the space that follows it."""

    pieces: list[tuple[str, bool]]
    """The sentence's text in pieces, each with whether it is unsupported."""
    score: float | None = None
    doubted: bool = False
    evidence: Sequence[Span] | None = None
    """Its passages in the source. None if the output was not held against its source, as a translation is not."""
    nearest: Span | None = None


class ShownOutput(NamedTuple):
    """One system's output for a row, with its score in the gate's metric."""

    system: str
    sentences: list[ShownSentence]
    score: float | None = None
    is_ours: bool = False
    withheld: bool = False


class ShownRow(NamedTuple):
    """One test row: its source, the references and the outputs, and the scores by which the page can sort it."""

    number: int
    source: str
    stretches: list[Stretch]
    """What the page shows of the source. They number the sentences through all of the row's answers."""
    columns: dict[str, Any]
    answers: list[ShownOutput]
    scores: dict[str, float | None]

    @property
    def sentence_count(self) -> int:
        """How many sentences the answers have together."""
        return sum(len(answer.sentences) for answer in self.answers)

    @property
    def is_shortened(self) -> bool:
        """Whether the page leaves out a part of the source."""
        return any(stretch.left_out for stretch in self.stretches)

    @property
    def characters(self) -> int:
        """How much text the row adds to the page."""
        pieces = (piece for answer in self.answers for sentence in answer.sentences for piece, _ in sentence.pieces)
        return sum(map(len, pieces)) + sum(len(stretch.text) for stretch in self.stretches)


def shown_rows(contents: ReportContents) -> list[ShownRow]:
    """At most `report.max_rows` of the test rows: the most doubtful first, and among equals the worst in score.

    Once the page is large, long sources keep only what is near their evidence. Once it is full, the rows end.
    """
    candidate = contents.candidate
    metric = contents.metric
    systems = {}
    if contents.rival:
        systems[contents.title(contents.rival)] = contents.baselines[contents.rival]
    systems[contents.model] = candidate
    records = {title: list(system.predictions()) for title, system in systems.items()}
    our_records = records[contents.model]

    def sort_key(index: int) -> tuple[float, float]:
        """A key that puts the least trusted rows first, and among equals those with the worst score."""
        return _trust(candidate.findings[index]), direction(metric) * (our_records[index][metric] or 0)

    def sentences(system: Evaluation | None, index: int, text: str) -> list[ShownSentence]:
        """The marked sentences of `text`, which is this system's output for the row."""
        source = our_records[index]["source"]
        finding = system.findings[index] if system else None
        if finding is None and UNSUPPORTED in candidate.metrics:  # a reference that was not evaluated
            finding = check_summary(text, source)
        return marked_sentences(finding or Finding(summary=text), source)

    def references(index: int) -> list[ShownOutput]:
        """The row's references, the closest to the candidate's output first. Only the data's first has a finding."""
        targets = our_records[index]["targets"]
        order = closest_first(our_records[index], metric, contents.parameters.score)
        titles = ["Reference"] if len(order) == 1 else ["Closest reference"] + ["Another reference"] * (len(order) - 1)
        return [
            ShownOutput(title, sentences(None if number else candidate.references, index, targets[number]))
            for title, number in zip(titles, order, strict=True)
        ]

    def output(title: str, index: int) -> ShownOutput:
        """One system's output for the row."""
        record = records[title][index]
        marked = sentences(systems[title], index, record["prediction"])
        return ShownOutput(title, marked, record[metric], title == contents.model, is_withheld(record))

    def shown_row(index: int, whole_source: bool) -> ShownRow:
        """The test row at this index: its closest reference, any rival's output, the candidate's, other references."""
        record = our_records[index]
        closest, *others = references(index)
        answers = [closest, *(output(title, index) for title in systems), *others]

        scores = {name: record[name] for name in candidate.metrics}
        rival_score = answers[1].score if contents.rival else None
        if record[metric] is not None and rival_score is not None:
            scores["gain"] = direction(metric) * (record[metric] - rival_score)
        evidence = [sentence.evidence or [] for answer in answers for sentence in answer.sentences]
        stretches = stretches_of(record["source"], evidence, whole_source)
        return ShownRow(index + 1, record["source"], stretches, candidate.columns[index], answers, scores)

    rows: list[ShownRow] = []
    characters = 0
    for index in sorted(range(len(our_records)), key=sort_key)[: contents.parameters.report.max_rows]:
        rows.append(shown_row(index, whole_source=characters < _WHOLE_SOURCES_UNTIL))
        characters += rows[-1].characters
        if characters >= _ROWS_UNTIL:
            break
    return rows


def _trust(finding: Finding | None) -> float:
    """How far a summary is trusted: the judge's score, if it read it.

    Of the others, one that the rules flag comes just after those that the judge doubts, and the rest come last.
    """
    if finding and finding.confidence is not None:
        return finding.confidence
    return math.nextafter(DOUBTFUL_BELOW, 0) if finding and finding.unsupported else math.inf


def marked_sentences(finding: Finding, source: str) -> list[ShownSentence]:
    """The whole text of a summary as sentences, each cut into pieces at the edges of what is unsupported."""
    text = finding.summary
    if not finding.sentences:
        return [ShownSentence([(text, False)])]

    boundaries = [0, *(sentence.span[0] for sentence in finding.sentences[1:]), len(text)]
    shown = []
    for sentence, evidence, (position, sentence_end) in zip(
        finding.sentences, _evidence(finding, source), pairwise(boundaries), strict=True
    ):
        pieces = []
        for start, end in sentence.unsupported:
            pieces += [(text[position:start], False), (text[start:end], True)]
            position = end
        pieces.append((text[position:sentence_end], False))
        passage = nearest(text[slice(*sentence.span)], source, evidence)
        shown.append(ShownSentence(pieces, sentence.score, sentence.doubted_by_judge, evidence, passage))
    return shown


def _evidence(finding: Finding, source: str) -> list[list[Span]]:
    """The evidence of each sentence. It is worked out from the texts for a finding that was stored without any."""
    stored = [sentence.evidence for sentence in finding.sentences]
    if any(stored):
        return stored
    passages = Passages(source)
    return [passages.evidence(finding.summary[slice(*sentence.span)]) for sentence in finding.sentences]
