"""Leaves out the rows that cannot be learnt from or scored, and counts them."""

import re
from collections.abc import Iterable, Iterator

from gistline_core.data.readers import ColumnSpec, ReadingLog, Row, has_values
from gistline_core.data.readers.reading_log import MANY_LEFT_OUT
from gistline_core.data.readers.record import EMPTY_ROW
from gistline_core.data.unlabelled import suggest_a_teacher
from gistline_core.errors import InputError


def complete_rows(
    rows: Iterable[Row], table: str, spec: ColumnSpec, reading: ReadingLog, unlabelled: bool = False
) -> Iterator[Row]:
    """The usable rows of one table. The others are counted in `reading`, whose last file must be this table.

    With `unlabelled`, a row needs no target. Raises InputError if no row is usable.
    """
    complete = incomplete = 0
    for row in rows:
        reason = reason_to_leave_out(row, needs_target=spec.has_targets and not unlabelled)
        if reason:
            reading.leave_out(reason, table, row.line)
            if reason != EMPTY_ROW:
                incomplete += 1
        else:
            complete += 1
            yield row

    total = complete + incomplete
    if not total:
        left_out = "".join(f" Left out: {entry}." for entry in reading.left_out if entry.file == table)
        raise InputError(f"{table} has no rows of data.{left_out}\nCheck that it is the right file, and complete.")

    file_use = reading.files[-1]
    file_use.rows = complete
    if not complete:
        chosen = " and ".join(map(repr, [file_use.source, *file_use.targets]))
        error = InputError(f"{table}: no row has text in {chosen}.\nFill them in, or choose other columns.")
        if not unlabelled:
            suggest_a_teacher(error, spec)
        raise error
    if incomplete > MANY_LEFT_OUT * total:
        reading.warnings.append(f"{table}: {incomplete:,} of {total:,} rows are incomplete.")


def has_broken_unicode(*texts: str) -> bool:
    """Whether any of the texts has a surrogate, which no tokenizer accepts. JSON can spell such half of an emoji."""
    return any(not text.isascii() and re.search("[\ud800-\udfff]", text) for text in texts)


def reason_to_leave_out(row: Row, needs_target: bool) -> str | None:
    """The reason why a row is unusable, such as `no target`. None for a usable row."""
    if not row.source.strip():
        return "no source" if has_values(row.columns) else EMPTY_ROW
    if needs_target and not row.targets:
        return "no target"
    if has_broken_unicode(row.source, *row.targets):
        return "broken Unicode"
    return None
