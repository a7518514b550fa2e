"""The systems that need no model: a source's first sentences, a column of outputs, and the references themselves."""

from collections.abc import Iterable
from typing import Any

from gistline_core.config import ScoreSettings
from gistline_core.config.settings import metric_name
from gistline_core.data.rows import Rows, columns_of
from gistline_core.inference.records import texts_at
from gistline_core.inference.sentences import split_sentences
from gistline_core.scoring.metrics import metric_for
from gistline_core.scoring.predictions import Prediction, Predictions

MAX_SENTENCES = 5
OPENING_CHARACTERS = 20_000  # where a text without full stops ends its first sentence


def lead_predictions(validation_rows: Rows, test_rows: Rows, metric: str, settings: ScoreSettings) -> Predictions:
    """The number of sentences is chosen on the validation rows."""

    chooser = metric_for(next((one for one in settings.metrics if metric_name(one) == metric_name(metric)), "rougeL"))

    def validation_score(count: int) -> float:
        return chooser.direction * chooser.measure(_first(count, validation_rows), settings).score

    return _first(max(range(1, MAX_SENTENCES + 1), key=validation_score), test_rows)


def _first(count: int, rows: Rows) -> Predictions:
    openings = [
        Prediction(
            source=row["source"],
            references=row["targets"],
            columns=columns_of(row),
            text=" ".join(split_sentences(row["source"][:OPENING_CHARACTERS])[:count]),
        )
        for row in rows
    ]
    return Predictions(rows=openings, method={"sentences": str(count)})


def incumbent_predictions(rows: Rows, column: str) -> Predictions:
    predictions = []
    for row in rows:
        text = " ".join(texts_at(cells := columns_of(row), column))
        predictions.append(
            Prediction(
                source=row["source"], references=row["targets"], text=text, columns=cells, absent=not text.strip()
            )
        )
    return Predictions(rows=predictions, method={"column": column})


def reference_predictions(rows: Iterable[dict[str, Any]]) -> Predictions:
    return Predictions(
        rows=[Prediction(source=row["source"], references=row["targets"], text=row["targets"][0]) for row in rows]
    )
