"""One system's results on the test rows, as a folder."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel

from gistline_core.config.scores import ScoreSettings
from gistline_core.data.rows import Rows
from gistline_core.scoring.bootstrap import Score
from gistline_core.scoring.metrics import is_degenerate, score_all
from gistline_core.scoring.statistics import Floats, Measured, from_sums

PREDICTIONS_FILE = "predictions.jsonl"
SUMMARY_FILE = "evaluation.json"
_STATISTICS_FILE = "statistics.arrow"


@dataclass
class Results:
    """What a system gave for each test row, and how it measures."""

    predictions: list[str]
    references: list[list[str]]
    measured: dict[str, Measured]
    sources_cut: int = 0
    sources_in_parts: int = 0
    method: dict[str, str] = field(default_factory=dict)


class Summary(BaseModel):
    rows: int
    scores: dict[str, Score]
    sources_cut: int
    sources_in_parts: int = 0
    degenerate_share: float
    method: dict[str, str]
    """How the outputs were made: the engine, device and precision, or the number of lead sentences."""

    @property
    def values(self) -> dict[str, float]:
        return {name: score.value for name, score in self.scores.items()}


@dataclass(frozen=True)
class Evaluation:
    path: Path

    @classmethod
    def write(
        cls, path: Path, rows: Rows, results: Results, trained_on: NDArray[np.uint64], settings: ScoreSettings
    ) -> Self:
        scores = score_all(results.measured, results.predictions, results.references, settings)
        pairs = zip(results.predictions, results.references, strict=True)
        degenerate = [is_degenerate(text) and not any(map(is_degenerate, wanted)) for text, wanted in pairs]
        summary = Summary(
            rows=len(degenerate),
            scores=scores,
            sources_cut=results.sources_cut,
            sources_in_parts=results.sources_in_parts,
            degenerate_share=float(np.mean(degenerate)),
            method=results.method,
        )
        (path / SUMMARY_FILE).write_text(summary.model_dump_json(indent=2), encoding="utf-8")

        seen = np.isin(rows.table()["key"].to_numpy(), trained_on)
        table = pa.table({"seen": seen} | {name: list(one.rows) for name, one in results.measured.items()})
        with pa.ipc.new_file(path / _STATISTICS_FILE, table.schema) as writer:
            writer.write_table(table)
        _write_predictions(path / PREDICTIONS_FILE, rows, results)
        return cls(path)

    @cached_property
    def summary(self) -> Summary:
        return Summary.model_validate_json((self.path / SUMMARY_FILE).read_bytes())

    @property
    def seen(self) -> NDArray[np.bool_]:
        """Which rows this system was trained on."""
        return np.asarray(self._statistics["seen"].to_numpy())

    def statistics(self, metric: str) -> Floats:
        return np.stack(self._statistics[metric].to_numpy())

    def predictions(self) -> Iterator[dict[str, Any]]:
        with (self.path / PREDICTIONS_FILE).open("rb") as file:
            yield from map(json.loads, file)

    @cached_property
    def _statistics(self) -> pa.Table:
        with pa.OSFile(str(self.path / _STATISTICS_FILE)) as file:
            return pa.ipc.open_file(file).read_all()


def _write_predictions(path: Path, rows: Rows, results: Results) -> None:
    by_row: Mapping[str, Floats] = {name: from_sums(name, one.rows) for name, one in results.measured.items()}
    sources = (source for batch in rows.batches() for source in batch["source"].to_pylist())
    with path.open("w", encoding="utf-8") as file:
        for row, source in enumerate(sources):
            record = {
                "source": source,
                "targets": results.references[row],
                "prediction": results.predictions[row],
            }
            scores = {name: round(values[row], 4) for name, values in by_row.items()}
            file.write(json.dumps(record | scores, ensure_ascii=False) + "\n")
