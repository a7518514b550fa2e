"""Loads and applies a user's text-to-text function, such as one that masks names."""

from collections.abc import Callable, Mapping
from typing import Any

from gistline_core.errors import InputError, excerpt
from gistline_core.user_code import load_function

TextFunction = Callable[[str], str]


def preprocessor(reference: str | None) -> TextFunction:
    """The function that a `FILE.py:FUNCTION` reference names, or without a reference one that changes nothing."""
    if not reference:
        return lambda text: text
    return returning_text(load_function(reference))


def returning_text(function: TextFunction) -> TextFunction:
    """A wrapper of the function, which raises InputError if the function fails or returns anything but a text.

    The wrapper returns a blank text unchanged.
    """
    name = getattr(function, "__name__", "The function")

    def call(text: str) -> str:
        try:
            result = function(text) if text.strip() else text
        except Exception as error:
            raise InputError(f"{name} failed on a text: {type(error).__name__}: {error}") from error
        if not isinstance(result, str):
            raise InputError(f"{name} must return a text, and returned {excerpt(result)}.")
        return result

    return call


def map_cells(function: TextFunction, cells: Any) -> Any:
    """A copy of the cells with the function applied to every text, however deeply it is nested.

    All texts are covered because a row's other columns go into the report.
    """
    if isinstance(cells, Mapping):
        return {name: map_cells(function, cell) for name, cell in cells.items()}
    if isinstance(cells, list):
        return [map_cells(function, cell) for cell in cells]
    return function(cells) if isinstance(cells, str) else cells
