"""One column of a file, row for row: what scoring needs."""

from collections.abc import Sequence

from gistline_core.config.data import DataSettings
from gistline_core.data.columns import HEAD_RECORDS, Columns
from gistline_core.data.formats import READERS, extension
from gistline_core.data.reading import cell_texts
from gistline_core.data.storage import shown
from gistline_core.data.tables import read_records


def read_texts(
    path: str, usual_columns: Sequence[str], column: str | None = None, encoding: str | None = None
) -> list[list[str]]:
    """The texts of each row. Empty lines and cells are kept, so that files stay aligned."""
    name = shown(path)
    names = [column] if column else usual_columns
    records = list(read_records(path, DataSettings(encoding=encoding), tuple((name,) for name in names)))
    if not records or extension(name) not in READERS:
        return [[record.cells["text"]] for record in records]

    columns = Columns(name, records[:HEAD_RECORDS])
    chosen = next(filter(None, map(columns.find, names)), None)
    if not chosen and not column and len(columns.samples) == 1:
        [chosen] = columns.samples
    if not chosen:
        problem = f"there is no column {column!r}" if column else "cannot tell which column to use"
        raise columns.error(problem, f"Name one of them, or rename it to one of: {', '.join(usual_columns)}.")
    return [cell_texts(name, record, chosen) or [""] for record in records]
