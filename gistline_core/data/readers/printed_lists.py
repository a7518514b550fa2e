"""Lists that were printed into a cell: `['a', 'b']` by pandas, and `['a' 'b']` by `datasets`."""

import ast
import re
from typing import Any

_ITEM = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_LIST = re.compile(rf"\s*\[\s*(?:(?:{_ITEM})[\s,]*)*+\]\s*")


def is_printed_list(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_LIST.fullmatch(cell))


def as_list(cell: Any) -> Any:
    """Item by item: as a whole, Python would glue those without commas together."""
    if not is_printed_list(cell):
        return cell
    try:
        return [ast.literal_eval(item) for item in re.findall(_ITEM, cell)]
    except SyntaxError:
        raise ValueError("looks like a printed list, but has a broken escape") from None
