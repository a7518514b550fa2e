"""Better targets for some sources. Each replaces the target of its row, or else is a new row."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from gistline_core.config import DataSettings
from gistline_core.data.cleaning import complete_rows
from gistline_core.data.preprocessing import TextFunction, preprocessor
from gistline_core.data.profile import Corrections, Profile
from gistline_core.data.readers import ColumnSpec, ReadingLog, Row, read_rows
from gistline_core.data.readers.columns import ColumnError
from gistline_core.data.readers.discovery import tables_named
from gistline_core.data.server_records import Feedback, files_of, read_records, record_folder
from gistline_core.data.source_hashes import source_key
from gistline_core.errors import InputError

CORRECTED = "corrections"
"""Stands for the split of a new row, which its hash decides."""


def with_corrections(
    rows: Iterable[tuple[str, Row]], settings: DataSettings, spec: ColumnSpec, profile: Profile
) -> Iterator[tuple[str, Row]]:
    own_log = ReadingLog()
    better = {source_key(row.source): row for row in _read(settings, spec, own_log)}  # the last one counts
    used = set()
    profile.corrections = counts = Corrections()
    for split, row in rows:
        if (key := source_key(row.source)) in better:
            row = row._replace(targets=better[key].targets)
            used.add(key)
            counts.replaced += 1
        yield split, row
    counts.added = len(better) - len(used)
    profile.files += own_log.files
    profile.left_out += own_log.left_out
    profile.warnings += own_log.warnings
    yield from ((CORRECTED, row) for key, row in better.items() if key not in used)


def _read(settings: DataSettings, spec: ColumnSpec, reading: ReadingLog) -> Iterator[Row]:
    """With the data's own columns, or else with usual ones such as `source` and `target`."""
    if not spec.has_targets:
        raise InputError("data.corrections needs a task with targets.")
    if folder := record_folder(settings.corrections):
        yield from _feedback(folder, preprocessor(settings.preprocess))
        return
    own = DataSettings(**settings.model_dump(include={"source", "template", "target", "printed_lists", "preprocess"}))
    for table in tables_named("data.corrections", settings.corrections or "", None, own, spec):
        try:
            rows = list(read_rows(table, CORRECTED, own, spec, reading))
        except ColumnError:
            rows = list(read_rows(table, CORRECTED, DataSettings(preprocess=settings.preprocess), spec, reading))
        if rows:  # a file that waits for its first correction is fine
            yield from complete_rows(rows, table.name, spec, reading)


def _feedback(folder: Path, preprocess: TextFunction) -> Iterator[Row]:
    """Oldest first, across all servers."""
    found = [(one, path, line) for path in files_of(folder, Feedback) for line, one in read_records(path, Feedback)]
    for one, path, line in sorted(found, key=lambda entry: entry[0].time):
        yield Row(preprocess(one.source), [preprocess(one.target)], {"id": one.id}, str(path), line)
