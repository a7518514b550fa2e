"""A user's plain function as a metric."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np

from gistline_core.config import ScoreSettings
from gistline_core.errors import InputError, excerpt
from gistline_core.files import hash_files
from gistline_core.inference.user_code import file_of, load_function
from gistline_core.scoring.metrics.metric import Metric, Statistics
from gistline_core.scoring.predictions import Prediction, Predictions

_ARGUMENTS = ("source", "prediction", "references", "row")


@dataclass(frozen=True)
class UserFunction(Metric):
    """A metric that is the mean of what a user's function returns for each row. It has the function's name."""

    place: str = ""
    """`FILE.py` or a module's name."""

    @classmethod
    def at(cls, metric: str) -> Self:
        """The metric for a reference of the form `FILE.py:FUNCTION` or `MODULE:FUNCTION`."""
        place, _, name = metric.rpartition(":")
        return cls(name, name, place=place)

    @property
    def file(self) -> Path:
        """The path of the file that holds the function."""
        return file_of(f"{self.place}:{self.name}")

    @property
    def code_hash(self) -> str:
        """A hash of the file that holds the function."""
        return hash_files([self.file], self.file.parent)

    def load(self) -> Callable[[Prediction], Any]:
        """The user's function, wrapped to take a `Prediction`. Unusable parameters are an `InputError`."""
        function = load_function(f"{self.place}:{self.name}")
        try:
            declared = inspect.signature(function).parameters
            takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in declared.values())
            wanted = [name for name in _ARGUMENTS if takes_all or name in declared]
            inspect.signature(function).bind(**dict.fromkeys(wanted))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The metric {self.name} in {self.file} cannot be used: {error}\n"
                f"It must be a function that takes any of {', '.join(_ARGUMENTS)}, and returns a number."
            ) from error

        def call(row: Prediction) -> Any:
            """What the user's function returns for this row, given only the arguments that it declares."""
            values = (row.source, row.text, list(row.references), dict(row.columns))
            arguments = dict(zip(_ARGUMENTS, values, strict=True))
            return function(**{name: arguments[name] for name in wanted})

        return call

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        function = self.load()
        values = []
        for number, row in enumerate(predictions.rows, 1):
            try:
                value = function(row)
                if not isinstance(value, Real | np.bool_) or not math.isfinite(value):
                    raise ValueError(f"it returned {excerpt(value)}, and not a finite number")
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                raise InputError(f"The metric {self.name} failed on row {number}: {cause}\nFix {self.file}.") from error
            values.append(float(value))
        return self.mean_of(values, f"function:{self.name}|code:{self.code_hash[:8]}")


def code_hash_of(metric: str | None) -> str | None:
    """A hash of the file of a user's `FILE.py:FUNCTION`. None for any other metric."""
    if metric and ":" in metric:
        return UserFunction.at(metric).code_hash
    return None
