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
    """The sentence's text in pieces, each with whether it is unsupported."""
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
    candidate = contents.candidate
    metric = contents.metric
    systems = {}
    if contents.rival:
        systems[contents.title(contents.rival)] = contents.baselines[contents.rival]
    systems[contents.model] = candidate
    records = {title: list(system.predictions()) for title, system in systems.items()}
    our_records = records[contents.model]

    def sort_key(index: int) -> tuple[int, float]:
        """A key that puts the rows with the most objections first, and then those with the worst score."""
        finding = candidate.findings[index]
        objections = finding.objections if finding else 0
        return -objections, direction(metric) * (our_records[index][metric] or 0)

    def sentences(system: Evaluation | None, index: int, text: str) -> list[ShownSentence]:
        """The marked sentences of `text`, which is this system's output for the row."""
        finding = system.findings[index] if system else None
        if finding is None and UNSUPPORTED in candidate.metrics:  # a reference that was not evaluated
            finding = check_summary(text, our_records[index]["source"])
        return marked_sentences(finding or Finding(summary=text))

    def shown_row(index: int) -> ShownRow:
        """The test row at this index, with the reference, any rival's output and the candidate's, in that order."""
        record = our_records[index]
        answers = [ShownOutput("Reference", sentences(candidate.references, index, record["targets"][0]))]
        for title, system in systems.items():
            output = records[title][index]
            answers.append(ShownOutput(title, sentences(system, index, output["prediction"]), output[metric]))

        scores = {name: record[name] for name in candidate.metrics}
        rival_score = answers[1].score if contents.rival else None
        if record[metric] is not None and rival_score is not None:
            scores["gain"] = direction(metric) * (record[metric] - rival_score)
        return ShownRow(index + 1, record["source"], candidate.columns[index], answers, scores)

    order = sorted(range(len(our_records)), key=sort_key)
    return [shown_row(index) for index in order[: contents.parameters.report.max_rows]]


def marked_sentences(finding: Finding) -> list[ShownSentence]:
    """The whole text of a summary as sentences, each cut into pieces at the edges of what is unsupported."""
    text = finding.summary
    if not finding.sentences:
        return [ShownSentence([(text, False)])]

    boundaries = [0, *(sentence.span[0] for sentence in finding.sentences[1:]), len(text)]
    shown = []
    for sentence, (position, sentence_end) in zip(finding.sentences, pairwise(boundaries), strict=True):
        pieces = []
        for start, end in sentence.unsupported:
            pieces += [(text[position:start], False), (text[start:end], True)]
            position = end
        pieces.append((text[position:sentence_end], False))
        shown.append(ShownSentence(pieces, sentence.score, sentence.doubted_by_judge))
    return shown
