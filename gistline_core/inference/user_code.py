"""Finds and loads a user's function, which is named as `FILE.py:FUNCTION` or `MODULE:FUNCTION`.

Such a function is loaded only from the user's own settings, never from a model or a request.
"""

import importlib.util
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import InputError


def file_of(reference: str) -> Path:
    """The absolute path of the file that the reference names. A module is looked for in the working directory first."""
    place = reference.rpartition(":")[0]
    file = _as_file(place)
    with suppress(ImportError, ValueError, AttributeError, TypeError):
        if not file.is_file() and not place.endswith(".py"):
            file = Path(importlib.util.find_spec(place).origin)  # type: ignore[union-attr, arg-type]
    if not file.is_file():
        raise InputError(f"{reference}: there is no such file or module.\nWrite FILE.py:FUNCTION or MODULE:FUNCTION.")
    return file.absolute()


def from_anywhere(reference: str) -> str:
    """A reference to the same function that works from any working directory.

    A local file gets its absolute path. An installed module keeps its name, which its imports need.
    """
    place, _, name = reference.rpartition(":")
    if place.endswith(".py") or _as_file(place).is_file():
        return f"{file_of(reference)}:{name}"
    return reference


def load_function(reference: str) -> Callable[..., Any]:
    """Runs the referenced file afresh, and returns the function. Any copy that Python has imported is ignored."""
    place, _, name = reference.rpartition(":")
    file = file_of(reference)

    module = ModuleType(f"gistline_user_{name}")
    module.__file__ = str(file)
    module.__package__ = "" if place.endswith(".py") else place.rpartition(".")[0]
    sys.modules[module.__name__] = module

    sys.path.append(str(file.parent))  # so that the file can import its neighbours
    try:
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
        function: Callable[..., Any] = getattr(module, name)
    except Exception as error:
        raise InputError(f"{name} in {file} cannot be used: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(file.parent))
    return function


def _as_file(place: str) -> Path:
    """The path for `FILE.py`, or for a dotted module name below the working directory. The file may not exist."""
    return Path(place if place.endswith(".py") else place.replace(".", "/") + ".py").expanduser()
