"""Removes traces from the local databases of ZenML and MLflow, by SQL, since ZenML cannot edit what it recorded."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from gistline_core.databases import read_only
from gistline_core.registry.forgetting.erasers import erased_document
from gistline_core.registry.forgetting.traces import Traces

# The columns that hold errors, warnings and verdicts: a table, a column and a condition on the rows.
_QUOTING_COLUMNS = (
    ("run_metadata", "value", "TRUE"),
    ("step_run", "exception_info", "TRUE"),
    ("pipeline_run", "exception_info", "TRUE"),
    ("pipeline_run", "status_reason", "TRUE"),
    ("model_version_tags", "value", "key = 'gistline.reason' OR key GLOB 'gistline.verdict.*'"),
    ("model_version_tags", "value", "key GLOB 'gistline.note.*'"),
)


def has_traces(path: Path, traces: Traces) -> bool:
    """Whether an error, a warning or a verdict in the database holds a trace."""
    with read_only(path) as database:
        return any(_updates(database, traces))


def erase(path: Path, traces: Traces) -> None:
    """Removes the traces, and rebuilds the database, whose free pages keep what was changed or deleted."""
    with closing(sqlite3.connect(path, timeout=60)) as database:
        with database:
            for statement, values in list(_updates(database, traces)):
                database.execute(statement, values)
        database.execute("VACUUM")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _updates(database: sqlite3.Connection, traces: Traces) -> Iterator[tuple[str, tuple[str, int]]]:
    """Yields an SQL statement and its values for each cell that holds a trace."""
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    for table, column, condition in _QUOTING_COLUMNS:
        if table not in tables:
            continue
        for row, cell in database.execute(
            f"SELECT rowid, {column} FROM {table} WHERE {column} != '' AND ({condition})"
        ):
            erased = _erased_cell(cell, traces)
            if erased != cell:
                yield f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (erased, row)


def _erased_cell(cell: str, traces: Traces) -> str:
    """A cell of JSON or of plain text, without its traces."""
    try:
        value = json.loads(cell)
    except ValueError:
        return str(erased_document(cell, traces))
    erased = erased_document(value, traces)
    return cell if erased == value else json.dumps(erased)
