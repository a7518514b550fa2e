"""The test rows as the report shows them: the outputs side by side, with what is doubtful in each marked."""

from itertools import pairwise
from typing import Any, NamedTuple

from gistline_core.inference.faithfulness.finding import Finding, check_summary
from gistline_core.report.contents import ReportContents
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.metrics import direction
from gistline_core.scoring.metrics.faithfulness import UNSUPPORTED


class ShownSentence(NamedTuple):
    """One sentence of an output, with the space that follows it."""

    pieces: list[tuple[str, bool]]
    """Its text, with whether each piece is unsupported."""
    score: float | None = None
    doubted: bool = False


class ShownOutput(NamedTuple):
    """One system's output for a row, with its score in the gate's metric."""

    system: str
    sentences: list[ShownSentence]
    score: float | None = None


class ShownRow(NamedTuple):
    """One test row: its source, the reference and the outputs, and the scores by which the page can sort it."""

    number: int
    source: str
    columns: dict[str, Any]
    answers: list[ShownOutput]
    scores: dict[str, float | None]


def shown_rows(contents: ReportContents) -> list[ShownRow]:
    """At most `report.max_rows` of the test rows: the most doubtful first, and among equals the worst in score."""
    candidate, metric = contents.candidate, contents.metric
    systems = {}
    if contents.rival:
        systems[contents.title(contents.rival)] = contents.baselines[contents.rival]
    systems[contents.model] = candidate
    records = {title: list(system.predictions()) for title, system in systems.items()}
    ours = records[contents.model]

    def place_in_order(number: int) -> tuple[int, float]:
        finding = candidate.findings[number]
        objections = finding.objections if finding else 0
        return -objections, direction(metric) * (ours[number][metric] or 0)

    def sentences(system: Evaluation | None, number: int, text: str) -> list[ShownSentence]:
        finding = system.findings[number] if system else None
        if finding is None and UNSUPPORTED in candidate.metrics:  # a reference that was not evaluated
            finding = check_summary(text, ours[number]["source"])
        return marked(finding or Finding(summary=text))

    def shown(number: int) -> ShownRow:
        record = ours[number]
        answers = [ShownOutput("Reference", sentences(candidate.references, number, record["targets"][0]))]
        for title, system in systems.items():
            own = records[title][number]
            answers.append(ShownOutput(title, sentences(system, number, own["prediction"]), own[metric]))
        scores = {name: record[name] for name in candidate.metrics}
        if contents.rival and record[metric] is not None and answers[1].score is not None:
            scores["gain"] = direction(metric) * (record[metric] - answers[1].score)
        return ShownRow(number + 1, record["source"], candidate.columns[number], answers, scores)

    order = sorted(range(len(ours)), key=place_in_order)
    return [shown(number) for number in order[: contents.parameters.report.max_rows]]


def marked(finding: Finding) -> list[ShownSentence]:
    """The whole text of a summary as sentences, each cut into pieces at the edges of what is unsupported."""
    text = finding.summary
    if not finding.sentences:
        return [ShownSentence([(text, False)])]
    starts = [0, *(sentence.span[0] for sentence in finding.sentences[1:]), len(text)]
    shown = []
    for sentence, (position, sentence_end) in zip(finding.sentences, pairwise(starts), strict=True):
        pieces = []
        for start, end in sentence.unsupported:
            pieces += [(text[position:start], False), (text[start:end], True)]
            position = end
        pieces.append((text[position:sentence_end], False))
        shown.append(ShownSentence(pieces, sentence.score, sentence.doubted_by_judge))
    return shown
