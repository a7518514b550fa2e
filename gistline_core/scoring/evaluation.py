"""One system's scores on the test rows, as a folder."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gistline_core import migrations
from gistline_core.config import ScoreSettings
from gistline_core.files import link_folder
from gistline_core.inference.faithfulness.finding import Finding
from gistline_core.inference.faithfulness.judge import Judge
from gistline_core.inference.outputs import OutputProblems
from gistline_core.scoring.baselines import are_references, is_by_teacher
from gistline_core.scoring.bootstrap import Score, Scores, estimate
from gistline_core.scoring.hf_evaluate import extra_scores
from gistline_core.scoring.judge_pins import open_judge
from gistline_core.scoring.judge_trial import JudgeTrial, try_judge
from gistline_core.scoring.metrics import measure, metric_for
from gistline_core.scoring.metrics.faithfulness import FAITHFULNESS, UNSUPPORTED, findings_in
from gistline_core.scoring.metrics.metric import Scoring, Statistics
from gistline_core.scoring.predictions import Prediction, Predictions
from gistline_core.scoring.timing import SECONDS_ALONE, AnswerTime, median_time_alone

BASELINES = ("champion", "incumbent", "base", "lead")
PREDICTIONS_FILE = "predictions.jsonl"
SUMMARY_FILE = "evaluation.json"
STATISTICS_FILE = "statistics.arrow"
_FINDING_COLUMN = "the finding"  # with a space, which no metric's name can have

_SHORTEST_LOOP = 32  # in characters; a shorter text is degenerate only if it is blank
_NGRAM_CHARACTERS = 8
_MIN_DISTINCT_NGRAM_SHARE = 0.4


class EvaluationRecord(Scores):
    """An evaluation's `evaluation.json`: its scores, and how the outputs came about."""

    degenerate_share: float
    method: dict[str, str]
    model: str | None = None
    """The fingerprint of the model that wrote the outputs."""
    problems: OutputProblems = OutputProblems()
    rows_left_out: int = 0
    """How many further rows were not scored, because the model was trained on them."""
    judge_missing: bool = False
    """Whether faithfulness was asked for, and its judge was not available."""
    judge_trial: JudgeTrial | None = None
    """In an evaluation of the references, how the judge did on them."""
    time_in_batches: AnswerTime | None = None
    """One answer's share of the time for all. None unless a model wrote the outputs."""
    time_alone: AnswerTime | None = None
    """The time for an answer that is asked for alone. None unless some rows were run so."""


@dataclass(frozen=True)
class Evaluation:
    """A folder with one system's scores, each row's statistics and finding, and its predictions."""

    path: Path

    @classmethod
    def write(cls, path: Path, predictions: Predictions, settings: ScoreSettings, with_trial: bool = False) -> Self:
        """Scores the predictions, writes the results into the folder `path`, and returns that evaluation.

        `with_trial` also tries the judge on them, which is for references.
        """
        rows = predictions.rows
        measured, scores = score_all(predictions, settings)
        findings = findings_in(measured, rows)
        # An output is not held against the system if one of its references is degenerate too.
        degenerate = [is_degenerate(row.text) and not any(map(is_degenerate, row.references)) for row in rows]
        summary = EvaluationRecord(
            rows=len(rows),
            scores=scores,
            degenerate_share=float(np.mean(degenerate)),
            method=predictions.method,
            model=predictions.model,
            problems=predictions.problems,
            rows_left_out=predictions.rows_left_out,
            judge_missing=isinstance(settings, Scoring) and settings.judge_missing,
        )

        if predictions.seconds:
            judge_seconds = measured[FAITHFULNESS].seconds if FAITHFULNESS in measured else None
            summary.time_in_batches = AnswerTime(model=predictions.seconds / len(rows), judge=judge_seconds)
        if run_alone := [row for row in rows if SECONDS_ALONE in row.counts]:
            summary.time_alone = median_time_alone(run_alone, _judge_of(settings))
        if with_trial and (judge := _judge_of(settings)):
            summary.judge_trial = try_judge(judge, [row.source for row in rows], findings, settings.seed)

        document = migrations.EVALUATION.stamp(summary.model_dump(mode="json"))
        (path / SUMMARY_FILE).write_text(json.dumps(document, indent=2))
        _write_statistics(path / STATISTICS_FILE, rows, measured, findings)
        _write_predictions(path / PREDICTIONS_FILE, rows, measured, findings)
        return cls(path)

    @property
    def baselines(self) -> dict[str, "Evaluation"]:
        """The evaluations that this one was compared with, by their keys in `BASELINES`. Empty if there are none."""
        return {name: Evaluation(self.path / name) for name in BASELINES if (self.path / name).is_dir()}

    @cached_property
    def summary(self) -> EvaluationRecord:
        """The stored record of the scores over all rows."""
        stored = json.loads((self.path / SUMMARY_FILE).read_bytes())
        return EvaluationRecord(**migrations.EVALUATION.upgrade(stored, self.path))

    @cached_property
    def findings(self) -> list[Finding | None]:
        """Each row's faithfulness finding. None for a row whose faithfulness was not measured."""
        if _FINDING_COLUMN not in self._statistics.column_names:
            return migrations.format_1_findings(self.predictions(), self._statistics.to_pydict())
        cells = self._statistics[_FINDING_COLUMN].to_pylist()
        return [Finding.model_validate_json(cell) if cell else None for cell in cells]

    @property
    def seen(self) -> NDArray[np.bool_]:
        """For each row, whether this system was trained on it."""
        return np.asarray(self._statistics["seen"].to_numpy())

    @property
    def references(self) -> "Evaluation | None":
        """The evaluation of the references against their sources, for scale. None if it was not made."""
        return Evaluation(self.path / "references") if (self.path / "references").is_dir() else None

    def with_references(self, path: Path, references: "Evaluation") -> Self:
        """This evaluation together with that of the references, linked into the folder `path`.

        An incumbent that was scored with the references becomes a baseline, unless there is one already.
        """
        link_folder(self.path, path)
        link_folder(references.path, path / "references")
        if "incumbent" in references.baselines and "incumbent" not in self.baselines:
            link_folder(references.baselines["incumbent"].path, path / "incumbent")
        return type(self)(path)

    @property
    def is_of_references(self) -> bool:
        """Whether the outputs are the references themselves. Only what needs no reference is then measured."""
        return are_references(self.summary.method)

    @property
    def teacher_rows(self) -> int:
        """How many of the rows have a reference that an LLM or another teacher wrote."""
        return sum(map(is_by_teacher, self.columns))

    @property
    def has_models_references(self) -> bool:
        """Whether any of the references are a teacher's or the incumbent's, and so no person's."""
        incumbent = self.baselines.get("incumbent")
        return bool(self.teacher_rows or (incumbent and incumbent.is_of_references))

    @cached_property
    def columns(self) -> list[dict[str, Any]]:
        """For each row, its cells besides the source and the targets (such as its id), by column."""
        if "columns" not in self._statistics.column_names:  # format 1 did not always store them
            return [{}] * self.summary.rows
        return [json.loads(cell) for cell in self._statistics["columns"].to_pylist()]

    @property
    def metrics(self) -> list[str]:
        """The names of the metrics that have a value for each row."""
        return [name for name in self.summary.scores if name in self._statistics.column_names]

    def statistics(self, metric: str) -> Statistics:
        """The stored per-row statistics of one metric."""
        rows = np.stack(self._statistics[metric].to_numpy())
        return Statistics(metric_for(metric), rows, self.summary.scores[metric].signature)

    def predictions(self) -> Iterator[dict[str, Any]]:
        """Yields each record of `predictions.jsonl`: a row's columns, source, targets, prediction and scores."""
        with (self.path / PREDICTIONS_FILE).open("rb") as file:
            yield from map(json.loads, file)

    @cached_property
    def _statistics(self) -> pa.Table:
        """The stored table of each row's statistics, finding, columns and `seen` flag."""
        with pa.OSFile(str(self.path / STATISTICS_FILE)) as file:
            return pa.ipc.open_file(file).read_all()


def _judge_of(settings: ScoreSettings) -> Judge | None:
    """The judge that the settings have pinned, or None if they have none."""
    if isinstance(settings, Scoring) and settings.judge_pin:
        return open_judge(settings.judge_pin, settings.device)
    return None


def _write_statistics(
    path: Path, rows: list[Prediction], measured: dict[str, Statistics], findings: list[Finding | None]
) -> None:
    """Writes what the gate and the report need of each row, as an Arrow file."""
    columns: dict[str, Any] = {
        "seen": [row.seen for row in rows],
        "columns": [json.dumps(row.other_columns) for row in rows],
        _FINDING_COLUMN: [finding.model_dump_json() if finding else "" for finding in findings],
    }
    table = pa.table(columns | {name: list(statistics.rows) for name, statistics in measured.items()})
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)


def _write_predictions(
    path: Path, rows: list[Prediction], measured: dict[str, Statistics], findings: list[Finding | None]
) -> None:
    """Writes each row with its output and its scores as JSON Lines, for users to read."""
    by_row = {name: statistics.by_row() for name, statistics in measured.items()}
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        for number, (row, finding) in enumerate(zip(rows, findings, strict=True)):
            record: dict[str, Any] = {"source": row.source, "targets": row.references, "prediction": row.text}
            if row.confidence is not None:
                record |= {"confidence": row.confidence, "withheld": row.withheld}
            record |= {name: values[number] for name, values in by_row.items()}
            if finding and UNSUPPORTED in measured:
                record["unsupported_spans"] = finding.unsupported_texts
            others = {f"input_{name}" if name in record else name: cell for name, cell in row.other_columns.items()}
            file.write(json.dumps(others | record, ensure_ascii=False) + "\n")


def score_all(predictions: Predictions, settings: ScoreSettings) -> tuple[dict[str, Statistics], dict[str, Score]]:
    """The per-row statistics, and the scores with their intervals, both by metric name.

    A metric of `evaluate` that has one value for the whole set is only among the scores. Absent rows are not counted.
    """
    results: dict[str, Statistics | Score] = dict(measure(predictions, settings))
    for extra_metric in settings.extra_metrics:
        for title, score in extra_scores(extra_metric, predictions, settings.seed).items():
            name = f"evaluate_{title}" if title in results else title
            results[name] = score

    is_present = np.array([[not row.absent] for row in predictions.rows])
    measured: dict[str, Statistics] = {}
    whole_set_scores: dict[str, Score] = {}
    for name, result in results.items():
        if isinstance(result, Statistics):
            measured[name] = replace(result, rows=result.rows * is_present)  # zeros mark a row as not measured
        else:
            whole_set_scores[name] = result
    return measured, estimate(measured, settings.seed) | whole_set_scores


def is_degenerate(text: str) -> bool:
    """Whether a text is empty, or mostly a repetition of itself."""
    if len(text) < _SHORTEST_LOOP:
        return not text.strip()
    ngram_count = len(text) - _NGRAM_CHARACTERS + 1
    distinct_ngrams = {text[start : start + _NGRAM_CHARACTERS] for start in range(ngram_count)}
    return len(distinct_ngrams) < _MIN_DISTINCT_NGRAM_SHARE * ngram_count
