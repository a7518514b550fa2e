"""Fine-tune a model on your texts, and promote it only when it is really better."""

from typing import TYPE_CHECKING, Any

from gistline_core.errors import GistlineError, InputError

if TYPE_CHECKING:
    from gistline.api import CheckResult, Model, check, compare, load, promote, rollback, run
    from gistline_core.report.result import CompareResult, RunResult

__all__ = [
    "CheckResult",
    "CompareResult",
    "GistlineError",
    "InputError",
    "Model",
    "RunResult",
    "check",
    "compare",
    "load",
    "promote",
    "rollback",
    "run",
]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    """A public name, imported on first use so that `import gistline` and `--help` stay instant."""
    if name not in __all__:
        raise AttributeError(f"module 'gistline' has no attribute {name!r}")
    from gistline import api

    return getattr(api, name)
