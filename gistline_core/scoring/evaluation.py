"""One system's scores on the test rows, as a folder."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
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
from gistline_core.scoring.metrics import METRICS_BY_NAME, measure
from gistline_core.scoring.metrics.metric import Statistics
from gistline_core.scoring.predictions import Predictions

BASELINES = ("champion", "base", "lead")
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

    @property
    def values(self) -> dict[str, float]:
        return {name: score.value for name, score in self.scores.items()}


@dataclass(frozen=True)
class Evaluation:
    path: Path

    @classmethod
    def write(cls, path: Path, predictions: Predictions, settings: ScoreSettings) -> Self:
        rows, measured = predictions.rows, measure(predictions, settings)
        degenerate = [is_degenerate(row.text) and not any(map(is_degenerate, row.references)) for row in rows]
        summary = Summary(
            rows=len(rows),
            scores=score_all(measured, predictions, settings),
            degenerate_share=float(np.mean(degenerate)),
            **predictions.model_dump(include={"sources_cut", "sources_in_parts", "method"}),
        )
        (path / SUMMARY_FILE).write_text(summary.model_dump_json(indent=2), encoding="utf-8")

        table = pa.table(
            {"seen": [row.seen for row in rows], "columns": [json.dumps(row.other_columns) for row in rows]}
            | {name: list(one.rows) for name, one in measured.items()}
        )
        with pa.ipc.new_file(path / _STATISTICS_FILE, table.schema) as writer:
            writer.write_table(table)
        by_row = {name: one.metric.aggregate(one.rows).round(4) for name, one in measured.items()}
        with (path / PREDICTIONS_FILE).open("w", encoding="utf-8", errors="backslashreplace") as file:
            for number, row in enumerate(rows):
                record = {"source": row.source, "targets": row.references, "prediction": row.text}
                scores = {name: values[number] for name, values in by_row.items()}
                taken = record | scores
                others = {f"input_{name}" if name in taken else name: cell for name, cell in row.other_columns.items()}
                file.write(json.dumps(others | taken, ensure_ascii=False) + "\n")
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

    @cached_property
    def columns(self) -> list[dict[str, Any]]:
        """Each row's id and other columns. The first release stored none."""
        if "columns" not in self._statistics.column_names:
            return [{}] * self.summary.rows
        return list(map(json.loads, self._statistics["columns"].to_pylist()))

    def statistics(self, metric: str) -> Statistics:
        rows = np.stack(self._statistics[metric].to_numpy())
        return Statistics(METRICS_BY_NAME[metric], rows, self.summary.scores[metric].signature)

    def predictions(self) -> Iterator[dict[str, Any]]:
        with (self.path / PREDICTIONS_FILE).open("rb") as file:
            yield from map(json.loads, file)

    @cached_property
    def _statistics(self) -> pa.Table:
        with pa.OSFile(str(self.path / _STATISTICS_FILE)) as file:
            return pa.ipc.open_file(file).read_all()


def score_all(measured: dict[str, Statistics], predictions: Predictions, settings: ScoreSettings) -> dict[str, Score]:
    """What was measured, with its intervals, and then any further metrics from `evaluate`."""
    scores = estimate(measured, settings.seed)
    for name in settings.extra_metrics:
        for title, score in extra_scores(name, predictions, settings.seed).items():
            scores[f"evaluate_{title}" if title in scores else title] = score
    return scores


def is_degenerate(text: str) -> bool:
    """Empty, or mostly a repetition of itself."""
    if len(text) < 32:
        return not text.strip()
    windows = len(text) - 7
    return len({text[start : start + 8] for start in range(windows)}) < 0.4 * windows
