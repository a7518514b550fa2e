"""Lists that were printed into a cell: `['a', 'b']` by pandas, and `['a' 'b']` by `datasets`."""

import ast
import re
from typing import Any

_ITEM = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_LIST = re.compile(rf"\s*\[\s*(?:(?:{_ITEM})[\s,]*)*+\]\s*")


def is_printed_list(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_LIST.fullmatch(cell))


def with_lists(cells: dict[str, Any], columns: list[str]) -> dict[str, Any]:
    return cells | {name: _items(name, cells[name]) for name in columns if is_printed_list(cells.get(name))}


def _items(column: str, cell: str) -> list[str]:
    """One by one: as a whole, Python would glue those without commas together."""
    try:
        return [ast.literal_eval(item) for item in re.findall(_ITEM, cell)]
    except SyntaxError:
        raise ValueError(f"{column!r} looks like a printed list, but has a broken escape") from None
