"""A user's function, named as `FILE.py:FUNCTION` or `MODULE:FUNCTION`.

It is loaded only from a run's settings, never from a model or a request.
"""

import importlib.util
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from gistline_core.errors import InputError


def file_of(reference: str) -> Path:
    """A module is looked for in the working directory first."""
    place = reference.rpartition(":")[0]
    file = _as_file(place)
    with suppress(ImportError, ValueError, AttributeError, TypeError):
        if not file.is_file() and not place.endswith(".py"):
            file = Path(importlib.util.find_spec(place).origin)  # type: ignore[union-attr, arg-type]
    if not file.is_file():
        raise InputError(f"{reference}: there is no such file or module.\nWrite FILE.py:FUNCTION or MODULE:FUNCTION.")
    return file.absolute()


def from_anywhere(reference: str) -> str:
    """The same function, whatever the working directory. An installed module keeps its name, for its imports."""
    place, _, name = reference.rpartition(":")
    return f"{file_of(reference)}:{name}" if place.endswith(".py") or _as_file(place).is_file() else reference


def load_function(reference: str) -> Callable[..., Any]:
    """From the file as it is now, whatever Python has imported before."""
    (place, _, name), file = reference.rpartition(":"), file_of(reference)
    module = ModuleType(f"gistline_user_{name}")
    module.__file__, module.__package__ = str(file), "" if place.endswith(".py") else place.rpartition(".")[0]
    sys.modules[module.__name__] = module
    sys.path.append(str(file.parent))  # for its neighbours
    try:
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
        function: Callable[..., Any] = getattr(module, name)
    except Exception as error:
        raise InputError(f"{name} in {file} cannot be used: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(file.parent))
    return function


def _as_file(place: str) -> Path:
    return Path(place if place.endswith(".py") else place.replace(".", "/") + ".py").expanduser()
