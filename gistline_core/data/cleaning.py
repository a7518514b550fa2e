"""Leaves out the rows that cannot be learnt from or scored, and counts them."""

import re
from collections.abc import Iterable, Iterator

from gistline_core.data.readers import ColumnSpec, ReadingLog, Row, has_values
from gistline_core.data.readers.record import EMPTY_ROW
from gistline_core.errors import InputError

MANY_LEFT_OUT = 0.1


def complete_rows(rows: Iterable[Row], table: str, spec: ColumnSpec, reading: ReadingLog) -> Iterator[Row]:
    """Of one table, whose reading fills the log."""
    complete = incomplete = 0
    for row in rows:
        if reason := _fault(row, spec):
            reading.leave_out(reason, table, row.line)
            incomplete += reason != EMPTY_ROW
        else:
            complete += 1
            yield row
    if not complete and not incomplete:
        passed = "".join(f" Left out: {rows}." for rows in reading.left_out if rows.file == table)
        raise InputError(f"{table} has no rows of data.{passed}\nCheck that it is the right file, and complete.")
    use = reading.files[-1]
    use.rows = complete
    if not complete:
        chosen = " and ".join(map(repr, [use.source, *use.targets]))
        raise InputError(f"{table}: no row has text in {chosen}.\nFill them in, or choose other columns.")
    if incomplete > MANY_LEFT_OUT * (complete + incomplete):
        reading.warnings.append(f"{table}: {incomplete:,} of {complete + incomplete:,} rows are incomplete.")


def has_broken_unicode(*texts: str) -> bool:
    """JSON can spell half of an emoji, which no tokenizer accepts."""
    return any(not text.isascii() and re.search("[\ud800-\udfff]", text) for text in texts)


def _fault(row: Row, spec: ColumnSpec) -> str | None:
    if not row.source.strip():
        return "no source" if has_values(row.columns) else EMPTY_ROW
    if spec.has_targets and not row.targets:
        return "no target"
    return "broken Unicode" if has_broken_unicode(row.source, *row.targets) else None
