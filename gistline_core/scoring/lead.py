"""The baseline that needs no model: a source's first sentences."""

from pathlib import Path

import numpy as np

from gistline_core.config.scores import MetricName, ScoreSettings
from gistline_core.data.rows import Rows, Splits
from gistline_core.inference.sentences import split_sentences
from gistline_core.scoring.evaluation import Evaluation, Results
from gistline_core.scoring.metrics import measure_texts
from gistline_core.scoring.statistics import overall

MAX_SENTENCES = 5


def evaluate_lead(splits: Splits, metric: MetricName, settings: ScoreSettings, folder: Path) -> Evaluation:
    """The number of sentences is chosen on the validation rows."""
    openings, references = _openings(splits["validation"])
    only_the_gate = settings.model_copy(update={"metrics": [metric]})

    def validation_score(count: int) -> float:
        return overall(metric, measure_texts(_first(count, openings), references, only_the_gate)[metric].rows)

    count = max(range(1, MAX_SENTENCES + 1), key=validation_score)
    openings, references = _openings(splits["test"])
    predictions = _first(count, openings)
    measured = measure_texts(predictions, references, settings)
    results = Results(predictions, references, measured, method={"sentences": str(count)})
    return Evaluation.write(folder, splits["test"], results, np.array([], np.uint64), settings)


def _openings(rows: Rows) -> tuple[list[list[str]], list[list[str]]]:
    sources = (source for batch in rows.batches() for source in batch["source"].to_pylist())
    return [split_sentences(source)[:MAX_SENTENCES] for source in sources], rows.table()["targets"].to_pylist()


def _first(count: int, openings: list[list[str]]) -> list[str]:
    return [" ".join(sentences[:count]) for sentences in openings]
