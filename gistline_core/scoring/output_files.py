"""Scores files of outputs from any systems against the same references."""

import re
from collections.abc import Sequence
from pathlib import Path

from gistline_core.config import DataSettings, ScoreSettings
from gistline_core.config.settings import metric_name
from gistline_core.data.readers import ColumnSpec, ReadingLog, Row, Table, is_folder, read_rows, shown
from gistline_core.data.readers.formats import READERS, extension
from gistline_core.errors import InputError
from gistline_core.messages import log
from gistline_core.scoring.bootstrap import PairedTest, Scores, paired_test
from gistline_core.scoring.evaluation import score_all
from gistline_core.scoring.metrics import metric_for, metrics_for
from gistline_core.scoring.metrics.metric import Statistics
from gistline_core.scoring.predictions import Predictions
from gistline_core.scoring.preparation import pin_metrics

_USUAL_COLUMNS = {
    "source": ("prediction", "predictions", "hypothesis", "output", "generated", "summary", "text"),
    "target": ("reference", "references", "targets", "target", "tgt", "summary", "highlights", "text"),
}
_SENTENCE_MARK = re.compile(r"(?:\s*<(?:/?t|n)>)+\s*")  # CNN/DailyMail's, and Pegasus's


class FileScores(Scores):
    """The scores of one file of outputs, and its paired tests against the first file."""

    file: str
    against_first: dict[str, PairedTest]


def score_files(
    prediction_files: Sequence[str], reference_files: Sequence[str], data: DataSettings, settings: ScoreSettings
) -> list[FileScores]:
    """The scores of each prediction file, in order. Each file after the first is also tested against the first."""
    if unusable := [name for name in settings.metrics if not _needs_only_texts(name)]:
        raise InputError(f"Texts alone have no {unusable[0]}. Check the name, or use `check` or --pipeline evaluate.")
    settings = pin_metrics(settings)

    reading = ReadingLog()
    reference_sets = [(file, read_column(file, "target", data, reading)) for file in reference_files]
    systems = [(file, read_column(file, "source", data, reading)) for file in prediction_files]
    _check_columns(reading)
    _check_aligned(reference_sets + systems)
    references = _references_by_row([rows for _, rows in reference_sets])

    scored: list[FileScores] = []
    baseline: dict[str, Statistics] = {}  # the first file's statistics
    for file, rows in systems:
        predictions = Predictions.of((row.source for row in rows), references)
        measured, scores = score_all(predictions, settings.including("gen_len"))
        tests = {name: paired_test(measured[name], theirs, seed=settings.seed) for name, theirs in baseline.items()}
        scored.append(FileScores(file=file, rows=len(rows), scores=scores, against_first=tests))
        if not baseline:
            baseline = {name: measured[name] for name in map(metric_name, settings.metrics)}
    return scored


def _references_by_row(reference_sets: list[list[Row]]) -> list[list[str]]:
    """Each row's references from all the files. A row with none gets one empty reference, and is warned of."""
    references = []
    for same_row in zip(*reference_sets, strict=True):
        texts = [text for row in same_row for text in row.targets]
        references.append(texts or [""])
    if empty := [number for number, texts in enumerate(references, 1) if texts == [""]]:
        log.warning(f"{len(empty):,} rows have no reference and cannot match; the first is row {empty[0]}.")
    return references


def _needs_only_texts(metric: str) -> bool:
    """Whether a metric can be computed from outputs and references alone. A user's function is assumed to be."""
    if ":" in metric:
        return True
    return metric in metrics_for("generate") and not metric_for(metric).needs_source and metric != "seconds"


def read_column(path: str, role: str, data: DataSettings, reading: ReadingLog | None = None) -> list[Row]:
    """A file's rows, with predictions in `source` (the role `source`) or references in `targets` (the role `target`).

    Empty lines and cells are kept, so that files stay aligned. Sentence marks such as `<n>` become line breaks.
    """
    if is_folder(path):
        raise InputError(f"{shown(path)} is a folder.\nName one of its files.")
    spec = ColumnSpec((role,), tuple((name,) for name in _USUAL_COLUMNS[role]))
    reading = reading or ReadingLog()
    rows = list(read_rows(Table((path,)), "test", data, spec, reading))

    mark = _first_sentence_mark(rows)
    if mark is None:
        return rows
    reading.warnings.append(f"{shown(path)}: marks such as {mark} are read as the ends of sentences, not as words.")
    return [row._replace(source=_unmarked(row.source), targets=list(map(_unmarked, row.targets))) for row in rows]


def _first_sentence_mark(rows: list[Row]) -> str | None:
    """The first sentence mark, such as `<n>`, in any text of the rows. None if there is none."""
    for row in rows:
        for text in (row.source, *row.targets):
            if match := _SENTENCE_MARK.search(text):
                return match[0].strip()
    return None


def _unmarked(text: str) -> str:
    """The text with line breaks in place of its sentence marks."""
    return _SENTENCE_MARK.sub("\n", text).strip()


def _check_columns(reading: ReadingLog) -> None:
    """Refuses a column that was read as both predictions and references. Logs the columns used, and the warnings."""
    reference_columns = {(Path(use.name).resolve(), column) for use in reading.files for column in use.targets}
    for use in reading.files:
        if extension(use.name) not in READERS:
            continue
        if (Path(use.name).resolve(), use.source) in reference_columns:
            raise InputError(
                f"{use.name}: the column {use.source!r} would be compared with itself.\n"
                "Name the predictions with --set data.source=NAME, and the references with --set data.target=NAME."
            )
        if use.source:
            log.info(f"Predictions: the column {use.source} of {use.name}")
        else:
            log.info(f"References: the column {', '.join(use.targets)} of {use.name}")

    for warning in dict.fromkeys(reading.warnings):
        log.warning(warning)


def _check_aligned(files: list[tuple[str, list[Row]]]) -> None:
    """Refuses files that are empty, or that differ in their number of rows."""
    first_file, first_rows = files[0]
    if not first_rows:
        raise InputError(f"{first_file} has no rows to score.")
    for file, rows in files[1:]:
        if len(rows) != len(first_rows):
            raise InputError(
                f"{file} has {len(rows):,} rows, and {first_file} has {len(first_rows):,}.\n"
                "Give one prediction for each reference, in the same order; an empty line stands for an empty one."
            )
