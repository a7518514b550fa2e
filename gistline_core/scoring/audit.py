"""Reads the summaries of any table, for the `check` command to compare with their sources."""

from collections.abc import Iterator

from gistline_core.config import DataSettings
from gistline_core.data.cleaning import has_broken_unicode
from gistline_core.data.readers import ColumnSpec, ReadingLog, Row, find_tables, has_values, read_rows, shown
from gistline_core.data.readers.record import jsonable
from gistline_core.errors import InputError
from gistline_core.messages import log
from gistline_core.scoring.predictions import Prediction, Predictions


def summaries_in(settings: DataSettings, spec: ColumnSpec) -> Predictions:
    """The data's rows in order, as predictions whose outputs are the rows' own summaries."""
    reading = ReadingLog()
    predictions = [_as_prediction(row) for row in _all_rows(settings, spec, reading) if has_values(row.columns)]
    incomplete = sum(prediction.absent for prediction in predictions)
    if incomplete == len(predictions):
        raise InputError(f"{shown(settings.path or '')} has no row with a source and a summary.")

    log.info(f"Checking {len(predictions):,} rows: {', '.join(dict.fromkeys(use.columns for use in reading.files))}")
    for warning in reading.warnings:
        log.warning(warning)
    for lines in reading.left_out:
        log.warning(f"left out {lines}")
    if incomplete:
        log.warning(f"{incomplete:,} rows lack a source or a summary, or have broken Unicode, and are not scored.")
    return Predictions(rows=predictions)


def _all_rows(settings: DataSettings, spec: ColumnSpec, reading: ReadingLog) -> Iterator[Row]:
    """Yields the rows of every table of every split."""
    for split, tables in find_tables(settings, spec, reading.warnings).items():
        for table in tables:
            yield from read_rows(table, split, settings, spec, reading)


def _as_prediction(row: Row) -> Prediction:
    """A prediction whose output is the row's targets, joined into one text.

    A row that lacks a source or a target, or has broken Unicode, is marked absent and so is not scored.
    """
    absent = not (row.source.strip() and row.targets) or has_broken_unicode(row.source, *row.targets)
    return Prediction(
        source="" if absent else row.source,
        references=row.targets or [""],
        text="" if absent else "\n".join(row.targets),
        columns=jsonable(row.columns),
        absent=absent,
    )
