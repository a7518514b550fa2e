"""Scores files of outputs from any systems against the same references."""

from collections.abc import Sequence

from pydantic import BaseModel

from gistline_core.config.data import DataSettings
from gistline_core.config.scores import ScoreSettings
from gistline_core.data.texts import read_texts
from gistline_core.errors import InputError
from gistline_core.progress import log
from gistline_core.scoring.bootstrap import Comparison, Score, compare
from gistline_core.scoring.metrics import TEXT_METRICS, measure_texts, score_all
from gistline_core.scoring.statistics import Measured, ratio

_PREDICTION_COLUMNS = ("prediction", "predictions", "hypothesis", "output", "generated", "summary", "text")
_REFERENCE_COLUMNS = ("reference", "references", "targets", "target", "tgt", "summary", "highlights", "text")


class Scored(BaseModel):
    file: str
    rows: int
    scores: dict[str, Score]
    against_first: dict[str, Comparison]


def score_files(
    prediction_files: Sequence[str],
    reference_files: Sequence[str],
    data: DataSettings,
    settings: ScoreSettings,
) -> list[Scored]:
    if foreign := [name for name in settings.metrics if name not in TEXT_METRICS]:
        raise InputError(f"{foreign[0]} needs the model itself. Use --pipeline evaluate.")
    reference_sets = [
        (file, read_texts(file, _REFERENCE_COLUMNS, column or None, data.encoding))
        for file in reference_files
        for column in data.targets or [""]
    ]
    systems = [(file, read_texts(file, _PREDICTION_COLUMNS, data.source, data.encoding)) for file in prediction_files]
    _check_aligned(reference_sets + systems)
    references = [
        [text for cell in cells for text in cell if text.strip()] or [""]
        for cells in zip(*(rows for _, rows in reference_sets), strict=True)
    ]
    if empty := [number for number, several in enumerate(references, 1) if several == [""]]:
        log.warning(f"{len(empty):,} rows have no reference and cannot match; the first is row {empty[0]}.")

    scored: list[Scored] = []
    first: dict[str, Measured] = {}
    for file, rows in systems:
        predictions = [" ".join(cell) for cell in rows]
        measured = measure_texts(predictions, references, settings)
        tests = {name: compare(name, measured[name].rows, one.rows, seed=settings.seed) for name, one in first.items()}
        lengths = {"gen_len": ratio([len(text.split()) for text in predictions], "unit:words")}
        scores = score_all(measured | lengths, predictions, references, settings)
        scored.append(Scored(file=file, rows=len(rows), scores=scores, against_first=tests))
        first = first or measured
    return scored


def _check_aligned(files: list[tuple[str, list[list[str]]]]) -> None:
    first, rows = files[0]
    if not rows:
        raise InputError(f"{first} has no rows to score.")
    for file, others in files[1:]:
        if len(others) != len(rows):
            raise InputError(
                f"{file} has {len(others):,} rows, and {first} has {len(rows):,}.\n"
                "Give one prediction for each reference, in the same order; an empty line stands for an empty one."
            )
