"""The baseline that needs no model: a source's first sentences."""

from gistline_core.config import ScoreSettings
from gistline_core.data.rows import Rows, Splits, columns_of
from gistline_core.inference.sentences import split_sentences
from gistline_core.scoring.metrics import METRICS_BY_NAME
from gistline_core.scoring.predictions import Prediction, Predictions

MAX_SENTENCES = 5
OPENING_CHARACTERS = 20_000  # where a text without full stops ends its first sentence


def lead_predictions(splits: Splits, test_rows: Rows, metric: str, settings: ScoreSettings) -> Predictions:
    """The number of sentences is chosen on the validation rows."""

    def validation_score(count: int) -> float:
        return METRICS_BY_NAME[metric].measure(_first(count, splits.with_columns("validation")), settings).score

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
