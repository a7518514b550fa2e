"""The interface that every task implements, and the behaviour that the tasks share."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gistline_core.config import Parameters, TrainSettings
from gistline_core.config.evaluation import metric_name
from gistline_core.data.readers import ColumnSpec
from gistline_core.data.rows import Rows, columns_of
from gistline_core.errors import InputError
from gistline_core.inference.faithfulness.finding import Finding, check_summary
from gistline_core.inference.families.family import Family
from gistline_core.inference.manifest import Decoding, Manifest, check_guard
from gistline_core.inference.predictor import Predictor, ProgressCallback
from gistline_core.inference.vocabulary import Vocabulary
from gistline_core.messages import progress_bar
from gistline_core.models.trained_rows import seen_in_training
from gistline_core.scoring.metrics import METRICS_BY_NAME, metric_for, metrics_for
from gistline_core.scoring.predictions import Predictions

_OWN_METRIC = "To use a metric of your own, write FILE.py:FUNCTION."


@dataclass(frozen=True)
class Example:
    """One unpadded training sequence, as token ids."""

    input_ids: list[int]
    labels: list[int]


class Task(ABC):
    """What a model is trained to do: the columns, prompts, training examples and predictions that go with it."""

    name: str
    columns: ColumnSpec
    """The columns that the task reads, and their usual names."""
    ability: str
    """The ability that a model's family must have: `generate` or `fill-mask`."""
    needs_model: str
    """The end of the error message for a model that lacks the ability."""
    validation_metrics: tuple[str, ...]
    """The metrics of validation. The last one chooses the best weights where the gate's metric cannot."""
    multilingual_model: str
    """The model to suggest when the data has many unknown tokens."""
    decoding = Decoding()
    """The decoding that applies where neither the user nor the model says otherwise."""
    writes_text = True
    """Whether the model writes a target for each source. If not, it learns from the whole of each source, in blocks."""
    has_lead_baseline = False
    """Whether a source's first sentences are scored as a baseline."""
    stays_within_source = False
    """Whether a name or number that the source lacks is a fault. A translation spells them otherwise."""

    def prepare(self, parameters: Parameters) -> Parameters:
        """The parameters, with the settings filled in that follow from the task.

        Raises InputError for a metric that the task lacks, a descriptive one at the gate, or an impossible guard.
        """
        if parameters.guard.is_set and parameters.guard.threshold != "off":
            check_guard(self.name, parameters.score.judge)
        available = metrics_for(self.ability)
        scores = parameters.test_scores
        # A name that is not built in may be a user's function, or come from `evaluate`, which is asked when the run
        # starts. Neither can be checked here.
        checkable = {
            name for name in scores.metrics if name in METRICS_BY_NAME or not (":" in name or scores.extra_metrics)
        }
        if unknown := sorted(checkable - set(available)):
            raise InputError(
                f"{self.name} has no metric {', '.join(unknown)}. It has {', '.join(available)}. {_OWN_METRIC}"
            )
        for name in (parameters.gate.metric, *parameters.gate.floors):
            if metric_for(name).is_descriptive:
                raise InputError(f"{name} only describes the outputs, so it cannot be gate.metric or in gate.floors.")
        return parameters.model_copy(update={"train": self._with_choice_of_weights(parameters)})

    def _with_choice_of_weights(self, parameters: Parameters) -> TrainSettings:
        """The `train` settings, with `load_best_model_at_end`, `metric_for_best_model` and `keep_top_score` filled in.

        Without validation, the settings are returned unchanged.
        """
        train = parameters.train
        metrics = map(metric_for, metrics_for(self.ability))
        choices = ["loss", *(metric.name for metric in metrics if not (metric.needs_judge or metric.is_descriptive))]
        metric = train.metric_for_best_model
        if metric and metric not in choices and ":" not in metric:
            raise InputError(
                f"{self.name} has no metric {metric} in validation. It has {', '.join(choices)}. {_OWN_METRIC}"
            )
        if train.eval_strategy == "no":
            return train

        if not metric:
            gate_metric = next(
                name for name in parameters.test_scores.metrics if metric_name(name) == parameters.gate.primary
            )
            is_usable = ":" in gate_metric or (gate_metric in choices and gate_metric != "seconds")
            metric = gate_metric if is_usable else self.validation_metrics[-1]
        filled_in = {
            "load_best_model_at_end": train.load_best_model_at_end is not False,
            "metric_for_best_model": metric,
        }
        if train.keep_top_score is None:
            filled_in["keep_top_score"] = train.metric_for_best_model is not None
        return train.model_copy(update=filled_in)

    def check_model(self, name: str, family: Family) -> None:
        """Raises InputError if the model's family cannot do this task."""
        if family.ability != self.ability:
            raise InputError(f"{name} is a {family.name} model, and {self.name} needs {self.needs_model}")

    def languages(self, columns: Sequence[str]) -> Sequence[str]:
        """The two column names that stand for the source's and the target's language. Empty if the task needs none."""
        return ()

    def prefix(self, family: Family, columns: Sequence[str]) -> str:
        """The text that this model expects before each source, given the names of the data's columns."""
        return ""

    def fitting_pairs(
        self, source: str, target: str, vocabulary: Vocabulary, manifest: Manifest
    ) -> list[tuple[str, str]]:
        """Pairs of a source and a target to train on in place of a row whose source is too long for the model.

        Each source fits, and has what its target says. Empty if the row must be left out.
        """
        return []

    @abstractmethod
    def examples(
        self, source: list[int], target: list[int], vocabulary: Vocabulary, manifest: Manifest
    ) -> list[Example]:
        """The training examples to store for one source and one target, given their uncut token ids."""

    def present(
        self, stored: Example, vocabulary: Vocabulary, train: TrainSettings, random: np.random.Generator
    ) -> Example:
        """The example that the model trains on when a stored one is drawn. By default, the stored one itself."""
        return stored

    def check_output(self, output: str, source: str) -> Finding:
        """The rules' finding for an output. The finding is empty where the task need not stay within its source."""
        if self.stays_within_source:
            return check_summary(output, source)
        return Finding(summary=output)

    def prediction_seed(self, parameters: Parameters) -> int:
        """The seed for `predict`.

        It is 0 where predicting draws no random numbers, so that a changed `score.seed` generates nothing again.
        """
        return 0

    def predict(self, predictor: Predictor, rows: Rows, seed: int, title: str) -> Predictions:
        """The model's predictions for the rows, timed, and marked where the model was trained on the row.

        Validation and testing both run a model through this method. `title` labels the progress bar.
        """
        with progress_bar(title, len(rows)) as bar:
            start = time.perf_counter()
            predictions = self._predict(predictor, rows, seed, bar.update)
            predictions.seconds = time.perf_counter() - start

        seen = seen_in_training(rows, predictor.family.folder).tolist()
        for prediction, row, was_seen in zip(predictions.rows, rows, seen, strict=True):
            prediction.key = row["key"]
            prediction.seen = was_seen
            prediction.columns = columns_of(row)
        return predictions.model_copy(update={"method": predictor.method})

    @abstractmethod
    def _predict(self, predictor: Predictor, rows: Rows, seed: int, advance: ProgressCallback) -> Predictions:
        """The model's prediction for each row, in order. `advance` is called with each number of finished rows."""
