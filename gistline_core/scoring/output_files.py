"""Scores files of outputs from any systems against the same references."""

import re
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

from gistline_core.config import DataSettings, ScoreSettings
from gistline_core.config.evaluation import metric_name
from gistline_core.data.readers import ColumnSpec, ReadingLog, Row, Table, is_folder, read_rows, shown
from gistline_core.data.readers.formats import READERS, extension
from gistline_core.errors import InputError
from gistline_core.messages import log
from gistline_core.scoring.alignment import ID_NAME, ScoredFile, aligned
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
_SENTENCE_MARK = re.compile(r"<(?:/?t|n)>")  # CNN/DailyMail's, and Pegasus's


class FileScores(Scores):
    """The scores of one file of outputs, and its paired tests against the first file."""

    file: str
    against_first: dict[str, PairedTest]


def score_files(
    prediction_files: Sequence[str], reference_files: Sequence[str], data: DataSettings, settings: ScoreSettings
) -> list[FileScores]:
    """The scores of each prediction file, in order. Each file after the first is also tested against the first."""
    if unusable := [name for name in settings.metrics if not _needs_only_texts(name)]:
        raise InputError(
            f"{unusable[0]} is not a metric that can be computed from predictions and references alone.\n"
            "Check its name. For a metric that needs the sources or a model, use `check` or --pipeline evaluate."
        )
    settings = pin_metrics(settings)

    reading = ReadingLog()
    reference_sets = [ScoredFile(shown(file), read_column(file, "target", data, reading)) for file in reference_files]
    systems = [ScoredFile(shown(file), read_column(file, "source", data, reading)) for file in prediction_files]
    _check_columns(reading, data)
    if not data.sources:
        _check_for_copied_columns(systems, reference_sets[0], reading)
    references = _references_by_row(reference_sets, reading)
    outputs = [[row.source for row in aligned(system, reference_sets[0])] for system in systems]
    for lines in reading.left_out:
        log.warning(f"left out {lines}")

    scored: list[FileScores] = []
    baseline: dict[str, Statistics] = {}  # the first file's statistics
    for file, texts in zip(prediction_files, outputs, strict=True):
        predictions = Predictions.of(compress(texts, references), filter(None, references))
        measured, scores = score_all(predictions, settings.including("gen_len"))
        tests = {name: paired_test(measured[name], theirs, seed=settings.seed) for name, theirs in baseline.items()}
        scored.append(FileScores(file=file, rows=len(predictions.rows), scores=scores, against_first=tests))
        if not baseline:
            baseline = {name: measured[name] for name in map(metric_name, settings.metrics)}
    return scored


def _references_by_row(reference_sets: list[ScoredFile], reading: ReadingLog) -> list[list[str]]:
    """The references from all the files, for each row of the first. A row that has none is logged as left out."""
    first = reference_sets[0]
    if not first.rows:
        raise InputError(f"{first.name} has no rows to score.")

    references = []
    for same_row in zip(first.rows, *(aligned(file, first) for file in reference_sets[1:]), strict=True):
        texts = [text for row in same_row for text in row.targets if text]
        if not texts:
            reading.leave_out("no reference", same_row[0].file, same_row[0].line)
        references.append(texts)
    if not any(references):
        raise InputError(f"{first.name} has no row with a reference.")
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
    log.info(f"{shown(path)}: marks such as {mark} are read as the ends of sentences, not as words.")
    return [row._replace(source=_unmarked(row.source), targets=list(map(_unmarked, row.targets))) for row in rows]


def _first_sentence_mark(rows: list[Row]) -> str | None:
    """The first sentence mark, such as `<n>`, in any text of the rows. None if there is none."""
    for row in rows:
        for text in (row.source, *row.targets):
            if match := _SENTENCE_MARK.search(text):
                return match[0]
    return None


def _unmarked(text: str) -> str:
    """The text with line breaks in place of its sentence marks."""
    return "\n".join(sentence.strip() for sentence in _SENTENCE_MARK.split(text) if sentence.strip())


def _check_columns(reading: ReadingLog, data: DataSettings) -> None:
    """Refuses a column of ids, or one that was read as both sides. Logs the columns used, and the warnings."""
    reference_columns = {(Path(use.name).resolve(), column) for use in reading.files for column in use.targets}
    for use in reading.files:
        if extension(use.name) not in READERS:
            continue
        guessed = {use.source, *use.targets} - {*data.sources, *data.targets}  # a named `id` may be Indonesian
        if ids := list(filter(ID_NAME.fullmatch, guessed)):
            raise InputError(f"{use.name}: the column {ids[0]!r} holds ids.\nGive a table with a column of texts.")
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


def _check_for_copied_columns(systems: list[ScoredFile], references: ScoredFile, reading: ReadingLog) -> None:
    """Refuses a guessed column of predictions that is a copy from the references' table, beside columns that are new.

    A system's outputs are often added to the test data, under any name. `summary` or `text` is then not the output.
    """
    guessed_columns = {use.name: use.source for use in reading.files if use.source}
    for system in systems:
        column = guessed_columns.get(system.name)
        if column not in references.columns or set(system.columns) <= set(references.columns):
            continue
        if column in ("summary", "text") and sorted(system.keys([column])) == sorted(references.keys([column])):
            raise InputError(
                f"{system.name}: the column {column!r} is a copy of that in {references.name}.\n"
                f"Name the predictions with --set data.source=NAME. The columns are {', '.join(system.columns)}."
            )
