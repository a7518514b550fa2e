"""The systems that need no model: a source's first sentences, a column of outputs, and the references themselves."""

from collections.abc import Iterable, Mapping
from typing import Any

from gistline_core.config import ScoreSettings
from gistline_core.config.evaluation import metric_name
from gistline_core.data.readers.origin import TEACHER_SUMMARY, WRITTEN_BY, Origin
from gistline_core.data.rows import Rows, columns_of
from gistline_core.inference.records import cell_at, texts_at
from gistline_core.inference.sentences import split_sentences
from gistline_core.scoring.metrics import metric_for
from gistline_core.scoring.metrics.rouge import words_in
from gistline_core.scoring.predictions import Prediction, Predictions

_OF_REFERENCES = {"outputs": "the references"}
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
    """Predictions whose outputs are the texts in a column of the rows. A row with a blank cell is marked absent.

    The rows are stored without their target columns, so a column that none of them has is taken to be one of those.
    `TEACHER_SUMMARY` stands for the teacher's references where more rows have one than have that column.
    """
    records = list(rows)
    cells = [columns_of(row) for row in records]
    texts = [" ".join(texts_at(row, column)).strip() for row in cells]
    targets = [row["targets"][0] for row in records]
    if column == TEACHER_SUMMARY:
        written = [target if is_by_teacher(row) else "" for target, row in zip(targets, cells, strict=True)]
        texts = max(texts, written, key=lambda outputs: sum(map(bool, outputs)))
    elif all(cell_at(row, column) is None for row in cells):
        texts = targets

    predictions = [
        Prediction(source=row["source"], references=row["targets"], text=text, columns=columns, absent=not text)
        for row, columns, text in zip(records, cells, texts, strict=True)
    ]
    method = {"column": column} | (_OF_REFERENCES if _are_mostly_references(predictions) else {})
    return Predictions(rows=predictions, method=method)


def _are_mostly_references(predictions: list[Prediction]) -> bool:
    """Whether over half of the outputs have the words of a reference, as when people edited only some of an LLM's."""
    present = [row for row in predictions if not row.absent]
    equal = sum(words_in(row.text) in map(words_in, row.references) for row in present)
    return 2 * equal > len(present)


def reference_predictions(rows: Iterable[dict[str, Any]]) -> Predictions:
    """Predictions whose outputs are each row's first reference, so that references can be checked against sources."""
    return Predictions(
        rows=[Prediction(source=row["source"], references=row["targets"], text=row["targets"][0]) for row in rows],
        method=_OF_REFERENCES,
    )


def are_references(method: Mapping[str, str]) -> bool:
    """Whether outputs that came about by this method are the references, and so cannot be scored against them."""
    return _OF_REFERENCES.items() <= method.items()


def is_by_teacher(cells: Mapping[str, Any]) -> bool:
    """Whether a row's reference was written by an LLM or another teacher."""
    return bool(cells.get(WRITTEN_BY) == Origin.TEACHER)


def has_teachers_text(cells: Mapping[str, Any]) -> bool:
    """Whether a row has a teacher's text, as its reference or beside a person's."""
    return is_by_teacher(cells) or bool(str(cells.get(TEACHER_SUMMARY) or "").strip())
