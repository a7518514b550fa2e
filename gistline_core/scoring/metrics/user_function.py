"""A user's plain function as a metric. It is loaded only from a run's settings, never from a model or a request."""

import importlib.util
import inspect
import math
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import numpy as np

from gistline_core.config import ScoreSettings
from gistline_core.errors import InputError, excerpt
from gistline_core.files import hash_files
from gistline_core.scoring.metrics.metric import Metric, Statistics
from gistline_core.scoring.predictions import Prediction, Predictions

_ARGUMENTS = ("source", "prediction", "references", "row")


@dataclass(frozen=True)
class UserFunction(Metric):
    place: str = ""
    """`FILE.py` or a module's name."""

    @classmethod
    def at(cls, metric: str) -> Self:
        place, _, name = metric.rpartition(":")
        return cls(name, name, place=place)

    @property
    def file(self) -> Path:
        """A module is looked for in the working directory first."""
        here = Path(self.place if self.place.endswith(".py") else self.place.replace(".", "/") + ".py").expanduser()
        with suppress(ImportError, ValueError, AttributeError):
            if not here.is_file() and not self.place.endswith(".py"):
                here = Path(importlib.util.find_spec(self.place).origin)  # type: ignore[union-attr, arg-type]
        if not here.is_file():
            raise InputError(
                f"The metric {self.place}:{self.name}: there is no such file or module.\nWrite "
                "FILE.py:FUNCTION or MODULE:FUNCTION."
            )
        return here.absolute()

    @property
    def code_hash(self) -> str:
        return hash_files([self.file], self.file.parent)

    def load(self) -> Callable[[Prediction], Any]:
        """From the file as it is now, whatever Python has imported before."""
        file, module = self.file, ModuleType(f"gistline_metric_{self.name}")
        module.__file__, module.__package__ = (
            str(file),
            "" if self.place.endswith(".py") else self.place.rpartition(".")[0],
        )
        sys.modules[module.__name__] = module
        sys.path.append(str(file.parent))  # for its neighbours
        try:
            exec(compile(file.read_bytes(), file, "exec"), vars(module))
            function = getattr(module, self.name)
            declared = inspect.signature(function).parameters
            takes_all = any(one.kind is one.VAR_KEYWORD for one in declared.values())
            wanted = [name for name in _ARGUMENTS if takes_all or name in declared]
            inspect.signature(function).bind(**dict.fromkeys(wanted))
        except Exception as error:
            raise InputError(
                f"The metric {self.name} in {file} cannot be used: {type(error).__name__}: {error}\n"
                f"It must be a function that takes any of {', '.join(_ARGUMENTS)}, and returns a number."
            ) from error
        finally:
            sys.path.remove(str(file.parent))

        def call(row: Prediction) -> Any:
            given = dict(zip(_ARGUMENTS, (row.source, row.text, list(row.references), dict(row.columns)), strict=True))
            return function(**{name: given[name] for name in wanted})

        return call

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        function, values = self.load(), []
        for number, row in enumerate(predictions.rows, 1):
            try:
                value = function(row)
                if not isinstance(value, Real | np.bool_) or not math.isfinite(value):
                    raise ValueError(f"it returned {excerpt(value)}, and not a finite number")
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                raise InputError(
                    f"The metric {self.name} failed on row {number}: {cause}\nMend {self.file}."
                ) from error
            values.append(float(value))
        return self.mean_of(values, f"function:{self.name}|code:{self.code_hash[:8]}")
