from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gistline_core.config.run import Parameters
from gistline_core.errors import InputError
from gistline_core.scoring.statistics import overall

if TYPE_CHECKING:
    from numpy.random import Generator

    from gistline_core.config.scores import MetricName, ScoreSettings
    from gistline_core.config.train import TrainSettings
    from gistline_core.data.rows import Rows
    from gistline_core.data.shape import Shape
    from gistline_core.inference.manifest import Manifest
    from gistline_core.inference.predictor import Advance, Predictor
    from gistline_core.inference.vocabulary import Vocabulary
    from gistline_core.scoring.evaluation import Results

IGNORED = -100
"""A label that does not count in the loss."""


@dataclass(frozen=True)
class Example:
    input_ids: list[int]
    labels: list[int]


class Task(ABC):
    name: str
    shape: Shape
    metrics: tuple[str, ...]
    validation_metrics: tuple[MetricName, ...]
    model_class: str
    """The name of transformers' `AutoModelFor…` class."""
    multilingual_model: str
    """What to suggest when the model's vocabulary cannot spell the data."""
    cuts_long_texts = True
    has_lead_baseline = False

    def prepare(self, parameters: Parameters) -> Parameters:
        """Refuses settings that do not fit the task, and fills in those that follow from it."""
        asked = {*parameters.test_scores.metrics, parameters.train.metric_for_best_model} - {"loss"}
        if foreign := sorted(asked - set(self.metrics)):
            raise InputError(f"{self.name} has no metric {', '.join(foreign)}. It has {', '.join(self.metrics)}.")
        return parameters

    @abstractmethod
    def check_model(self, name: str, config: dict[str, Any]) -> None:
        """Refuses a model that cannot do this task."""

    def prefix(self, config: dict[str, Any], columns: Sequence[str]) -> str:
        """What this model expects before each source, given the names of the data's columns."""
        return ""

    @abstractmethod
    def examples(
        self, source: list[int], target: list[int], vocabulary: Vocabulary, manifest: Manifest
    ) -> list[Example]:
        """What is stored for one row, given all its tokens."""

    def present(self, stored: Example, vocabulary: Vocabulary, train: TrainSettings, random: Generator) -> Example:
        """What the model is shown of a stored example, this time round."""
        return stored

    @abstractmethod
    def evaluate(self, predictor: Predictor, rows: Rows, settings: ScoreSettings, advance: Advance) -> Results:
        """Runs the model on the rows, and measures each."""

    def validate(self, predictor: Predictor, rows: Rows, settings: ScoreSettings, advance: Advance) -> dict[str, float]:
        """Plain scores, for the curves drawn during training."""
        measured = self.evaluate(predictor, rows, settings, advance).measured
        return {name: overall(name, one.rows) for name, one in measured.items()}
