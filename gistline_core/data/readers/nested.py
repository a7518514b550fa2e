"""Lists inside a record: items that are rows of their own, and lists that were printed into a cell."""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from gistline_core.data.readers.columns import Choice, Columns
from gistline_core.data.readers.record import Record
from gistline_core.inference.records import cell_at

_PRINTED_ITEM = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_PRINTED_LIST = re.compile(rf"\s*\[\s*(?:(?:{_PRINTED_ITEM})[\s,]*)*+\]\s*")


def shared_lists(choice: Choice, columns: Columns) -> list[str]:
    """The columns whose lists of records hold all the targets and a source, outermost first."""

    def is_shared(column: str) -> bool:
        has_a_source = any(name.startswith(f"{column}.") for name in choice.sources)
        return has_a_source and all(name.startswith(f"{column}.") for name in choice.targets)

    if not choice.targets:
        return []
    lists = (column for column, cells in columns.cells.items() if any(isinstance(cell, list) for cell in cells))
    return sorted(filter(is_shared, lists), key=len)


def item_records(records: Iterable[Record], column: str, sources: list[str]) -> Iterator[Record]:
    """A record for each item of the column's list, with the cells and the sources that lie around the list."""
    outer_sources = [name for name in sources if not name.startswith(f"{column}.")]
    for record in records:
        # Other lists of records stay behind, or each row would carry a copy of the whole file.
        around = {name: cell for name, cell in record.cells.items() if not _holds_records(cell)}
        around |= {name: cell_at(record.cells, name) for name in outer_sources}
        around = {name: cell for name, cell in around.items() if not column.startswith(f"{name}.")}
        cell = cell_at(record.cells, column)
        for item in cell if isinstance(cell, list) and cell else [cell]:
            yield record._replace(cells=around | {column: item})


def _holds_records(cell: Any) -> bool:
    """Whether the cell is a list of records, or has one inside."""
    if isinstance(cell, dict):
        return any(map(_holds_records, cell.values()))
    return isinstance(cell, list) and any(isinstance(item, dict) for item in cell)


def holds_printed_lists(columns: Columns, column: str) -> bool:
    """Whether most of the column's filled cells are printed lists."""
    cells = columns.cells.get(column, [])
    return sum(map(_is_printed_list, cells)) > len(cells) / 2


def with_printed_lists_parsed(cells: dict[str, Any], columns: list[str]) -> dict[str, Any]:
    """The cells, with a list in place of each printed list in these columns."""
    chosen = {name: cell_at(cells, name) for name in columns}
    return cells | {name: _printed_items(name, cell) for name, cell in chosen.items() if _is_printed_list(cell)}


def _is_printed_list(cell: Any) -> bool:
    """Whether the cell is a list of strings as JSON, pandas (`['a', 'b']`) or `datasets` (`['a' 'b']`) prints it."""
    return isinstance(cell, str) and bool(_PRINTED_LIST.fullmatch(cell))


def _printed_items(column: str, cell: str) -> list[str]:
    """The strings of a printed list. They are parsed one by one, as Python would join those without commas."""
    with suppress(json.JSONDecodeError):  # JSON escapes an emoji and a slash differently.
        return list(json.loads(cell))
    try:
        return [ast.literal_eval(item) for item in re.findall(_PRINTED_ITEM, cell)]
    except (SyntaxError, ValueError):
        raise ValueError(f"{column!r} looks like a printed list, but has a broken escape") from None
