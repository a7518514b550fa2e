"""The systems that need no model: a source's first sentences, a column of outputs, and the references themselves."""

from collections.abc import Iterable
from typing import Any

from gistline_core.config import ScoreSettings
from gistline_core.config.evaluation import metric_name
from gistline_core.data.rows import Rows, columns_of
from gistline_core.inference.records import texts_at
from gistline_core.inference.sentences import split_sentences
from gistline_core.scoring.metrics import metric_for
from gistline_core.scoring.predictions import Prediction, Predictions

MAX_SENTENCES = 5
OPENING_CHARACTERS = 20_000  # where a text without full stops ends its first sentence


def lead_predictions(validation_rows: Rows, test_rows: Rows, metric: str, settings: ScoreSettings) -> Predictions:
    """The lead-N baseline for the test rows: the first N sentences of each source.

    N is the number that scores best on the validation rows, in `metric` if the settings list it and else in ROUGE-L.
    """
    same_name = (name for name in settings.metrics if metric_name(name) == metric_name(metric))
    criterion = metric_for(next(same_name, "rougeL"))

    def validation_score(count: int) -> float:
        """The score of this many sentences on the validation rows, signed so that higher is better."""
        return criterion.direction * criterion.measure(_first_sentences(count, validation_rows), settings).score

    best_count = max(range(1, MAX_SENTENCES + 1), key=validation_score)
    return _first_sentences(best_count, test_rows)


def _first_sentences(count: int, rows: Rows) -> Predictions:
    """Predictions whose outputs are the first `count` sentences of each source."""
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
    """Predictions whose outputs are the texts in a column of the rows. A row with a blank cell is marked absent."""
    predictions = []
    for row in rows:
        cells = columns_of(row)
        text = " ".join(texts_at(cells, column))
        predictions.append(
            Prediction(
                source=row["source"], references=row["targets"], text=text, columns=cells, absent=not text.strip()
            )
        )
    return Predictions(rows=predictions, method={"column": column})


def reference_predictions(rows: Iterable[dict[str, Any]]) -> Predictions:
    """Predictions whose outputs are each row's first reference, so that references can be checked against sources."""
    return Predictions(
        rows=[Prediction(source=row["source"], references=row["targets"], text=row["targets"][0]) for row in rows]
    )
