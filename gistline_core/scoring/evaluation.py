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
from gistline_core.inference.faithfulness.finding import Finding
from gistline_core.inference.outputs import OutputProblems
from gistline_core.scoring.bootstrap import Score, Scores, estimate
from gistline_core.scoring.hf_evaluate import extra_scores
from gistline_core.scoring.metrics import measure, metric_for
from gistline_core.scoring.metrics.faithfulness import UNSUPPORTED, findings_in
from gistline_core.scoring.metrics.metric import Statistics
from gistline_core.scoring.predictions import Prediction, Predictions

BASELINES = ("champion", "incumbent", "base", "lead")
PREDICTIONS_FILE = "predictions.jsonl"
SUMMARY_FILE = "evaluation.json"
_STATISTICS_FILE = "statistics.arrow"
_FINDING_COLUMN = "the finding"  # with a space, which no metric's name can have


class EvaluationRecord(Scores):
    """An evaluation's `evaluation.json`: its scores, and how the outputs came about."""

    degenerate_share: float
    method: dict[str, str]
    model: str | None = None
    """The fingerprint of the model that wrote the outputs."""
    problems: OutputProblems = OutputProblems()


@dataclass(frozen=True)
class Evaluation:
    """A folder with one system's scores, each row's statistics and finding, and its predictions."""

    path: Path

    @classmethod
    def write(cls, path: Path, predictions: Predictions, settings: ScoreSettings) -> Self:
        """Scores the predictions, and returns the evaluation that it has written into the folder."""
        rows = predictions.rows
        measured, scores = score_all(predictions, settings)
        findings = findings_in(measured, len(rows))
        degenerate = [is_degenerate(row.text) and not any(map(is_degenerate, row.references)) for row in rows]
        summary = EvaluationRecord(
            rows=len(rows),
            scores=scores,
            degenerate_share=float(np.mean(degenerate)),
            method=predictions.method,
            model=predictions.model,
            problems=predictions.problems,
        )
        document = migrations.EVALUATION.stamp(summary.model_dump(mode="json"))
        (path / SUMMARY_FILE).write_text(json.dumps(document, indent=2))
        _write_statistics(path / _STATISTICS_FILE, rows, measured, findings)
        _write_predictions(path / PREDICTIONS_FILE, rows, measured, findings)
        return cls(path)

    @property
    def baselines(self) -> dict[str, "Evaluation"]:
        """Those that it has been compared with."""
        return {name: Evaluation(self.path / name) for name in BASELINES if (self.path / name).is_dir()}

    @cached_property
    def summary(self) -> EvaluationRecord:
        """The scores over all rows."""
        stored = json.loads((self.path / SUMMARY_FILE).read_bytes())
        return EvaluationRecord(**migrations.EVALUATION.upgrade(stored, self.path))

    @cached_property
    def findings(self) -> list[Finding | None]:
        """What was found of each row's faithfulness. None for a row of which it was not measured."""
        if _FINDING_COLUMN not in self._statistics.column_names:
            return migrations.format_1_findings(self.predictions(), self._statistics.to_pydict())
        cells = self._statistics[_FINDING_COLUMN].to_pylist()
        return [Finding.model_validate_json(cell) if cell else None for cell in cells]

    @property
    def seen(self) -> NDArray[np.bool_]:
        """Which rows this system was trained on."""
        return np.asarray(self._statistics["seen"].to_numpy())

    @property
    def references(self) -> "Evaluation | None":
        """The references themselves, measured against their sources, for scale."""
        return Evaluation(self.path / "references") if (self.path / "references").is_dir() else None

    @cached_property
    def columns(self) -> list[dict[str, Any]]:
        """Each row's id and other columns."""
        if "columns" not in self._statistics.column_names:  # format 1 did not always store them
            return [{}] * self.summary.rows
        return [json.loads(cell) for cell in self._statistics["columns"].to_pylist()]

    @property
    def metrics(self) -> list[str]:
        """Those with a value for each row."""
        return [name for name in self.summary.scores if name in self._statistics.column_names]

    def statistics(self, metric: str) -> Statistics:
        rows, signature = np.stack(self._statistics[metric].to_numpy()), self.summary.scores[metric].signature
        return Statistics(metric_for(metric), rows, signature)

    def predictions(self) -> Iterator[dict[str, Any]]:
        with (self.path / PREDICTIONS_FILE).open("rb") as file:
            yield from map(json.loads, file)

    @cached_property
    def _statistics(self) -> pa.Table:
        with pa.OSFile(str(self.path / _STATISTICS_FILE)) as file:
            return pa.ipc.open_file(file).read_all()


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
            record |= {name: values[number] for name, values in by_row.items()}
            if finding and UNSUPPORTED in measured:
                record["unsupported_spans"] = finding.unsupported_texts
            others = {f"input_{name}" if name in record else name: cell for name, cell in row.other_columns.items()}
            file.write(json.dumps(others | record, ensure_ascii=False) + "\n")


def score_all(predictions: Predictions, settings: ScoreSettings) -> tuple[dict[str, Statistics], dict[str, Score]]:
    """Each row's statistics, and the scores with their intervals. Some of `evaluate`'s have only the latter."""
    found: dict[str, Statistics | Score] = dict(measure(predictions, settings))
    for name in settings.extra_metrics:
        for title, score in extra_scores(name, predictions, settings.seed).items():
            found[f"evaluate_{title}" if title in found else title] = score
    present = np.array([[not row.absent] for row in predictions.rows])
    measured = {
        name: replace(one, rows=one.rows * present) for name, one in found.items() if isinstance(one, Statistics)
    }
    whole_set = {name: one for name, one in found.items() if isinstance(one, Score)}
    return measured, estimate(measured, settings.seed) | whole_set


def is_degenerate(text: str) -> bool:
    """Empty, or mostly a repetition of itself."""
    if len(text) < 32:
        return not text.strip()
    windows = len(text) - 7
    return len({text[start : start + 8] for start in range(windows)}) < 0.4 * windows
