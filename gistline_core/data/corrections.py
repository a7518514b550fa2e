"""Applies `data.corrections`: better targets, each of which replaces its source's targets or becomes a new row."""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from gistline_core.config import DataSettings
from gistline_core.data.cleaning import complete_rows, reason_to_leave_out
from gistline_core.data.preprocessing import TextFunction, preprocessor
from gistline_core.data.profile import Corrections, Profile
from gistline_core.data.readers import ColumnSpec, Origin, ReadingLog, Row, read_rows
from gistline_core.data.readers.columns import ColumnError
from gistline_core.data.readers.discovery import tables_named
from gistline_core.data.readers.replayable import Replayable
from gistline_core.data.server_records import Feedback, TeacherLabel, oldest_first, record_folder
from gistline_core.data.source_hashes import source_key
from gistline_core.errors import InputError

CORRECTED = "corrections"
"""The split under which corrections are read, and the stand-in split of a row that one adds. It becomes `train`."""


def with_corrections(
    rows: Iterable[tuple[str, Row]], settings: DataSettings, spec: ColumnSpec, profile: Profile
) -> Iterator[tuple[str, Row]]:
    """The pairs of split and row with their targets corrected, followed by the corrections that match no row.

    A correction matches the rows with its source. Only if there are none does it match those that differ in case.
    A teacher's row among them replaces nothing, and is added only if its source is new. The counts, and the log of
    reading the corrections, are added to the profile.
    """
    replayable = Replayable(rows)  # first, since the prompt that is found in the rows also comes off the corrections
    reading = ReadingLog(prompt=profile.prompt)
    # Of several corrections for one source, the last one counts.
    by_origin: dict[Origin, dict[str, Row]] = {Origin.CORRECTION: {}, Origin.TEACHER: {}}
    for row in read_corrections(settings, spec, reading):
        by_origin[row.origin][_spelling(row.source)] = row
    corrections = by_origin[Origin.CORRECTION]

    matched = {spelling for _, row in replayable if (spelling := _spelling(row.source)) in corrections}
    in_any_case = {spelling.casefold(): spelling for spelling in corrections if spelling not in matched}

    counts = Corrections()
    profile.corrections = counts
    for split, row in replayable:
        spelling = _spelling(row.source)
        if spelling not in corrections:
            spelling = in_any_case.get(spelling.casefold(), spelling)
        if correction := corrections.get(spelling):
            row = row._replace(targets=correction.targets, origin=Origin.CORRECTION)
            matched.add(spelling)
            counts.replaced += 1
        yield split, row

    counts.added = len(corrections) - len(matched)
    profile.files += reading.files
    profile.left_out += reading.left_out
    profile.warnings += reading.warnings
    for spelling, row in corrections.items():
        if spelling not in matched:
            yield CORRECTED, row
    if labels := by_origin[Origin.TEACHER].values():
        for row in _with_new_sources(labels, chain((row for _, row in replayable), corrections.values()), profile):
            yield CORRECTED, row


def _with_new_sources(labels: Iterable[Row], rows: Iterable[Row], profile: Profile) -> Iterable[Row]:
    """The labels whose sources none of the rows has. The others are counted in the profile, unless a row is equal."""
    by_key = {source_key(label.source): label for label in labels}
    for row in rows:
        label = by_key.pop(source_key(row.source), None)
        if label and label.targets != row.targets:
            profile.leave_out("another row has the same source", label.file, label.line)
    return by_key.values()


def _spelling(source: str) -> str:
    """The source without differences in spacing and in how accents are encoded. Unlike its key, it keeps every mark."""
    return " ".join(unicodedata.normalize("NFC", source).split())


def read_corrections(settings: DataSettings, spec: ColumnSpec, reading: ReadingLog) -> Iterator[Row]:
    """The rows of `data.corrections`, which names tables or a server's record folder.

    A table is read with the data's own columns, or else with usual ones such as `source` and `target`. Its rows are
    corrections even where they say that a teacher wrote them, as an edited output of `label` does.
    """
    if not spec.has_targets:
        raise InputError("data.corrections needs a task with targets.")
    if folder := record_folder(settings.corrections):
        for row in _recorded_rows(folder, preprocessor(settings.preprocess)):
            if reason := reason_to_leave_out(row, needs_target=True):
                reading.leave_out(reason, row.file, row.line)
            else:
                yield row
        return

    column_keys = {"source", "template", "target", "printed_lists", "preprocess", "prompt"}
    own_columns = DataSettings(**settings.model_dump(include=column_keys))
    for table in tables_named("data.corrections", settings.corrections or "", None, own_columns, spec):
        try:
            rows = list(read_rows(table, CORRECTED, own_columns, spec, reading))
        except ColumnError:
            usual_columns = DataSettings(preprocess=settings.preprocess, prompt=settings.prompt)
            rows = list(read_rows(table, CORRECTED, usual_columns, spec, reading))
        if rows:  # a file that waits for its first correction is fine
            for row in complete_rows(rows, table.name, spec, reading):
                yield row._replace(origin=Origin.CORRECTION)


def _recorded_rows(folder: Path, preprocess: TextFunction) -> Iterator[Row]:
    """A row for each correction in the folder, and then for each of the fallback's answers. The oldest come first."""

    def row(record: Feedback | TeacherLabel, path: Path, line: int, origin: Origin) -> Row:
        source, target = preprocess(record.source), preprocess(record.target)
        return Row(source, [target] if target.strip() else [], {"id": record.id}, str(path), line, origin=origin)

    yield from (row(*entry, Origin.CORRECTION) for entry in oldest_first(folder, Feedback))
    yield from (row(*entry, Origin.TEACHER) for entry in oldest_first(folder, TeacherLabel))
