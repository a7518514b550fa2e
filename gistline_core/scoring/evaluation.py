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
from pydantic import BaseModel

from gistline_core.config import ScoreSettings
from gistline_core.scoring.bootstrap import Score, estimate
from gistline_core.scoring.hf_evaluate import extra_scores
from gistline_core.scoring.metrics import measure, metric_for
from gistline_core.scoring.metrics.metric import Statistics
from gistline_core.scoring.predictions import Predictions

BASELINES = ("champion", "incumbent", "base", "lead")
PREDICTIONS_FILE = "predictions.jsonl"
SUMMARY_FILE = "evaluation.json"
_STATISTICS_FILE = "statistics.arrow"


class Summary(BaseModel):
    rows: int
    scores: dict[str, Score]
    sources_cut: int
    sources_in_parts: int = 0
    degenerate_share: float
    method: dict[str, str]
    model: str | None = None
    """Its fingerprint."""
    warnings: list[str] = []

    @property
    def values(self) -> dict[str, float]:
        return {name: score.value for name, score in self.scores.items()}


@dataclass(frozen=True)
class Evaluation:
    path: Path

    @classmethod
    def write(cls, path: Path, predictions: Predictions, settings: ScoreSettings) -> Self:
        rows, (measured, scores) = predictions.rows, score_all(predictions, settings)
        degenerate = [is_degenerate(row.text) and not any(map(is_degenerate, row.references)) for row in rows]
        summary = Summary(
            rows=len(rows),
            scores=scores,
            degenerate_share=float(np.mean(degenerate)),
            **predictions.model_dump(include={"sources_cut", "sources_in_parts", "method", "model", "warnings"}),
        )
        (path / SUMMARY_FILE).write_text(summary.model_dump_json(indent=2), encoding="utf-8")

        columns: dict[str, Any] = {
            "seen": [row.seen for row in rows],
            "columns": [json.dumps(row.other_columns) for row in rows],
        }
        columns |= {name: list(one.rows) for name, one in measured.items()}
        columns |= {
            f"{name} details": list(map(json.dumps, one.details)) for name, one in measured.items() if one.details
        }
        with pa.ipc.new_file(path / _STATISTICS_FILE, (table := pa.table(columns)).schema) as writer:
            writer.write_table(table)
        by_row: dict[str, Any] = {name: one.by_row() for name, one in measured.items()}
        if "unsupported" in measured:
            by_row["unsupported_spans"] = measured["unsupported"].details
        with (path / PREDICTIONS_FILE).open("w", encoding="utf-8", errors="backslashreplace") as file:
            for number, row in enumerate(rows):
                record = {"source": row.source, "targets": row.references, "prediction": row.text}
                record |= {name: values[number] for name, values in by_row.items()}
                others = {f"input_{name}" if name in record else name: cell for name, cell in row.other_columns.items()}
                file.write(json.dumps(others | record, ensure_ascii=False) + "\n")
        return cls(path)

    @property
    def baselines(self) -> dict[str, "Evaluation"]:
        """Those that it has been compared with."""
        return {name: Evaluation(self.path / name) for name in BASELINES if (self.path / name).is_dir()}

    @cached_property
    def summary(self) -> Summary:
        return Summary.model_validate_json((self.path / SUMMARY_FILE).read_bytes())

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
        return self._json_cells("columns") or [{}] * self.summary.rows

    @property
    def metrics(self) -> list[str]:
        """Those with a value for each row."""
        return [name for name in self.summary.scores if name in self._statistics.column_names]

    def statistics(self, metric: str) -> Statistics:
        rows, signature = np.stack(self._statistics[metric].to_numpy()), self.summary.scores[metric].signature
        return Statistics(metric_for(metric), rows, signature, self._json_cells(f"{metric} details"))

    def _json_cells(self, column: str) -> list[Any] | None:
        stored = self._statistics
        return list(map(json.loads, stored[column].to_pylist())) if column in stored.column_names else None

    def predictions(self) -> Iterator[dict[str, Any]]:
        with (self.path / PREDICTIONS_FILE).open("rb") as file:
            yield from map(json.loads, file)

    @cached_property
    def _statistics(self) -> pa.Table:
        with pa.OSFile(str(self.path / _STATISTICS_FILE)) as file:
            return pa.ipc.open_file(file).read_all()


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
