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

_USUAL_NAMES = {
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
    if foreign := [name for name in settings.metrics if not _needs_only_texts(name)]:
        raise InputError(f"Texts alone have no {foreign[0]}. Check the name, or use `check` or --pipeline evaluate.")
    settings, reading = pin_metrics(settings), ReadingLog()
    reference_sets = [(file, read_column(file, "target", data, reading)) for file in reference_files]
    systems = [(file, read_column(file, "source", data, reading)) for file in prediction_files]
    _check_columns(reading)
    _check_aligned(reference_sets + systems)
    aligned = zip(*(rows for _, rows in reference_sets), strict=True)
    references = [[text for row in rows for text in row.targets] or [""] for rows in aligned]
    if empty := [number for number, several in enumerate(references, 1) if several == [""]]:
        log.warning(f"{len(empty):,} rows have no reference and cannot match; the first is row {empty[0]}.")

    scored: list[FileScores] = []
    first: dict[str, Statistics] = {}
    for file, rows in systems:
        predictions = Predictions.of((row.source for row in rows), references)
        measured, scores = score_all(predictions, settings.including("gen_len"))
        tests = {name: paired_test(measured[name], one, seed=settings.seed) for name, one in first.items()}
        scored.append(FileScores(file=file, rows=len(rows), scores=scores, against_first=tests))
        first = first or {name: measured[name] for name in map(metric_name, settings.metrics)}
    return scored


def _needs_only_texts(metric: str) -> bool:
    return ":" in metric or (
        metric in metrics_for("generate") and not metric_for(metric).needs_source and metric != "seconds"
    )


def read_column(path: str, role: str, data: DataSettings, reading: ReadingLog | None = None) -> list[Row]:
    """Predictions have the role `source`. Empty lines and cells are kept, so that files stay aligned."""
    if is_folder(path):
        raise InputError(f"{shown(path)} is a folder.\nName one of its files.")
    spec = ColumnSpec((role,), tuple((name,) for name in _USUAL_NAMES[role]))
    reading = reading or ReadingLog()
    rows = list(read_rows(Table((path,)), "test", data, spec, reading))
    if mark := next(
        (found[0] for row in rows for text in (row.source, *row.targets) if (found := _SENTENCE_MARK.search(text))),
        None,
    ):
        reading.warnings.append(
            f"{shown(path)}: marks such as {mark.strip()} are read as the ends of sentences, not as words."
        )
        return [row._replace(source=_unmarked(row.source), targets=list(map(_unmarked, row.targets))) for row in rows]
    return rows


def _unmarked(text: str) -> str:
    return _SENTENCE_MARK.sub("\n", text).strip()


def _check_columns(reading: ReadingLog) -> None:
    references = {(Path(use.name).resolve(), column) for use in reading.files for column in use.targets}
    for use in reading.files:
        if extension(use.name) in READERS:
            if (Path(use.name).resolve(), use.source) in references:
                raise InputError(
                    f"{use.name}: the column {use.source!r} would be compared with itself.\n"
                    "Name the predictions with --set data.source=NAME, and the references with --set data.target=NAME."
                )
            role, columns = ("Predictions", [use.source]) if use.source else ("References", use.targets)
            log.info(f"{role}: the column {', '.join(columns)} of {use.name}")
    for warning in dict.fromkeys(reading.warnings):
        log.warning(warning)


def _check_aligned(files: list[tuple[str, list[Row]]]) -> None:
    first, rows = files[0]
    if not rows:
        raise InputError(f"{first} has no rows to score.")
    for file, others in files[1:]:
        if len(others) != len(rows):
            raise InputError(
                f"{file} has {len(others):,} rows, and {first} has {len(rows):,}.\n"
                "Give one prediction for each reference, in the same order; an empty line stands for an empty one."
            )
