"""How well `omitted`, and a summary's length, rank summaries by how much they leave out.

`omission_labels.csv` is model-labelled: for 60 of MTS-Dialog's automatic summaries, each of another dialogue, the
percentage of the reference's facts that it lacks. The labels were given before any measure was computed.
"""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from benchmarks.harness import arguments, report
from gistline_core.config import ScoreSettings
from gistline_core.scoring.metrics import metric_for
from gistline_core.scoring.metrics.descriptive import OMITTED
from gistline_core.scoring.metrics.rouge import words_in
from gistline_core.scoring.predictions import Prediction, Predictions


def labelled_rows() -> tuple[list[Prediction], list[float]]:
    """The labelled summaries, and their labels."""
    path = arguments().data / "mts-dialog" / "MTS-Dialog-Automatic-Summaries-ValidationSet.csv"
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [
            Prediction(source=row["Dialogue"], references=[row["Reference Summary"]], text=row["Automatic Summary"])
            for row in csv.DictReader(file)
        ]
    labels = list(csv.DictReader(Path(__file__).with_name("omission_labels.csv").read_text().splitlines()))
    return [rows[int(label["row"])] for label in labels], [float(label["percent_omitted"]) for label in labels]


def measure() -> Iterator[dict[str, Any]]:
    """A table row for each measure: its rank correlation with the labels, and how far `omitted` is ahead of it."""
    rows, percentages = labelled_rows()
    labels = np.array(percentages)
    words = np.array([len(words_in(row.text)) for row in rows])
    measures = {
        OMITTED: metric_for(OMITTED).measure(Predictions(rows=rows), ScoreSettings()).rows[:, 0],
        "Fewer words": -words,
        "Fewer words than the source": -words / [len(words_in(row.source)) for row in rows],
        "Fewer words than the reference": -words / [len(words_in(row.references[0])) for row in rows],
    }

    draws = np.random.default_rng(0).integers(len(rows), size=(1000, len(rows)))
    resampled = {
        name: np.array([spearmanr(values[draw], labels[draw]).statistic for draw in draws])
        for name, values in measures.items()
    }
    for name, values in measures.items():
        yield {
            "Measure": name,
            "Spearman's correlation": float(spearmanr(values, labels).statistic),
            "95% interval": _interval(resampled[name]),
            "Lead of `omitted`": "" if name == OMITTED else _interval(resampled[OMITTED] - resampled[name]),
        }


def _interval(values: Any) -> str:
    low, high = np.percentile(values, [2.5, 97.5])
    return f"{low:.2f} to {high:.2f}"


if __name__ == "__main__":
    report("omission", measure())
