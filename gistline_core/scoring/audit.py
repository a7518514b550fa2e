"""`check`: any table's summaries against their sources."""

from gistline_core.config import DataSettings
from gistline_core.data.cleaning import has_broken_unicode
from gistline_core.data.readers import ColumnSpec, ReadingLog, find_tables, has_values, read_rows, shown
from gistline_core.data.readers.record import jsonable
from gistline_core.errors import InputError
from gistline_core.messages import log
from gistline_core.scoring.predictions import Prediction, Predictions


def summaries_in(settings: DataSettings, spec: ColumnSpec) -> Predictions:
    """Every row in order. Several targets are checked as one text, and a row that lacks a side is not scored."""
    reading = ReadingLog()
    tables = find_tables(settings, spec, reading.warnings)
    rows = (
        row
        for split, parts in tables.items()
        for table in parts
        for row in read_rows(table, split, settings, spec, reading)
    )
    found = []
    for row in (row for row in rows if has_values(row.columns)):
        absent = not (row.source.strip() and row.targets) or has_broken_unicode(row.source, *row.targets)
        source, text = ("", "") if absent else (row.source, "\n".join(row.targets))
        found.append(
            Prediction(
                source=source, references=row.targets or [""], text=text, columns=jsonable(row.columns), absent=absent
            )
        )
    if all(row.absent for row in found):
        raise InputError(f"{shown(settings.path or '')} has no row with a source and a summary.")
    log.info(f"Checking {len(found):,} rows: {', '.join(dict.fromkeys(use.columns for use in reading.files))}")
    incomplete = [
        f"{count:,} rows lack a source or a summary, and are not scored."
        for count in [sum(row.absent for row in found)]
        if count
    ]
    for warning in (*reading.warnings, *(f"left out {lines}" for lines in reading.left_out), *incomplete):
        log.warning(warning)
    return Predictions(rows=found)
