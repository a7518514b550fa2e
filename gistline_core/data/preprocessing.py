"""Applies a user's text-to-text function, such as one that masks names, to the cells of rows."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gistline_core.inference.preprocessing import TextFunction as TextFunction
from gistline_core.inference.preprocessing import preprocessor as preprocessor
from gistline_core.inference.preprocessing import returning_text as returning_text

_FUNCTIONS_FILE = "functions.json"
_UNNAMED = "preprocess"


def map_cells(function: TextFunction, cells: Any) -> Any:
    """A copy of the cells with the function applied to every text, however deeply it is nested.

    All texts are covered because a row's other columns go into the report.
    """
    if isinstance(cells, Mapping):
        return {name: map_cells(function, cell) for name, cell in cells.items()}
    if isinstance(cells, list):
        return [map_cells(function, cell) for cell in cells]
    return function(cells) if isinstance(cells, str) else cells


def applied_functions(folder: Path) -> list[str]:
    """The names of the functions that `Splits.map` has applied to the splits in this folder, in order."""
    file = folder / _FUNCTIONS_FILE
    return list(json.loads(file.read_bytes())) if file.is_file() else []


def record_function(function: TextFunction, original: Path, mapped: Path) -> None:
    """Notes in the folder `mapped` that its splits are those of the folder `original`, after this function.

    A function without a name that a setting could give, such as a lambda, is recorded as `preprocess`.
    """
    name = getattr(function, "__name__", "")
    names = [*applied_functions(original), name if name.isidentifier() else _UNNAMED]
    (mapped / _FUNCTIONS_FILE).write_text(json.dumps(names))
