import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gistline_core.config import Parameters, TrainSettings
from gistline_core.config.settings import metric_name
from gistline_core.data.readers import ColumnSpec
from gistline_core.data.rows import Rows, columns_of
from gistline_core.errors import InputError
from gistline_core.inference.faithfulness.finding import Finding, check_summary
from gistline_core.inference.families.family import Family
from gistline_core.inference.manifest import Decoding, Manifest
from gistline_core.inference.predictor import Predictor, ProgressCallback
from gistline_core.inference.vocabulary import Vocabulary
from gistline_core.messages import progress_bar
from gistline_core.models.trained_rows import seen_in_training
from gistline_core.scoring.metrics import METRICS_BY_NAME, metric_for, metrics_for
from gistline_core.scoring.predictions import Predictions


@dataclass(frozen=True)
class Example:
    input_ids: list[int]
    labels: list[int]


class Task(ABC):
    name: str
    columns: ColumnSpec
    ability: str
    """What it asks of a model's family."""
    needs_model: str
    """The same, for a person who has chosen another."""
    validation_metrics: tuple[str, ...]
    multilingual_model: str
    """What to suggest when the data has many unknown tokens."""
    decoding = Decoding()
    """What applies where neither the user nor the model says otherwise."""
    cuts_long_texts = True
    has_lead_baseline = False
    stays_within_source = False
    """Whether a name or number that the source lacks is a fault. A translation spells them otherwise."""

    def prepare(self, parameters: Parameters) -> Parameters:
        """Refuses settings that do not fit the task, and fills in those that follow from it."""
        own, scores = metrics_for(self.ability), parameters.test_scores
        # Others may be a user's, or come from `evaluate`, which is asked when the run starts.
        asked = {one for one in scores.metrics if one in METRICS_BY_NAME or not (":" in one or scores.extra_metrics)}
        if foreign := sorted(asked - set(own)):
            raise InputError(
                f"{self.name} has no metric {', '.join(foreign)}. It has {', '.join(own)}, and takes FILE.py:FUNCTION."
            )
        return parameters.model_copy(update={"train": self._with_choice_of_weights(parameters)})

    def _with_choice_of_weights(self, parameters: Parameters) -> TrainSettings:
        """The `train` settings, with the two keys filled in that say whether the best weights are kept, and by what."""
        train = parameters.train
        choices = ["loss", *(name for name in metrics_for(self.ability) if not metric_for(name).needs_judge)]
        metric = train.metric_for_best_model
        if metric and metric not in choices and ":" not in metric:
            raise InputError(
                f"{self.name} has no metric {metric} in validation. It "
                f"has {', '.join(choices)}, and takes FILE.py:FUNCTION."
            )
        if train.eval_strategy == "no":
            return train
        if not metric:
            gated = next(
                name for name in parameters.test_scores.metrics if metric_name(name) == parameters.gate.primary
            )
            is_usable = ":" in gated or (gated in choices and gated != "seconds")
            metric = gated if is_usable else self.validation_metrics[-1]
        keeps_best = train.load_best_model_at_end is not False
        return train.model_copy(update={"load_best_model_at_end": keeps_best, "metric_for_best_model": metric})

    def check_model(self, name: str, family: Family) -> None:
        if family.ability != self.ability:
            raise InputError(f"{name} is a {family.name} model, and {self.name} needs {self.needs_model}")

    def languages(self, columns: Sequence[str]) -> Sequence[str]:
        """What names those of the source and the target, where the model may need to know."""
        return ()

    def prefix(self, family: Family, columns: Sequence[str]) -> str:
        """What this model expects before each source, given the names of the data's columns."""
        return ""

    @abstractmethod
    def examples(
        self, source: list[int], target: list[int], vocabulary: Vocabulary, manifest: Manifest
    ) -> list[Example]:
        """What is stored for one row, given all its tokens."""

    def present(
        self, stored: Example, vocabulary: Vocabulary, train: TrainSettings, random: np.random.Generator
    ) -> Example:
        """What the model is shown of a stored example, this time round."""
        return stored

    def check_output(self, output: str, source: str) -> Finding:
        """What the rules find in an output. The finding is empty where the task need not stay within its source."""
        if self.stays_within_source:
            return check_summary(output, source)
        return Finding(summary=output)

    def prediction_seed(self, parameters: Parameters) -> int:
        """Fixed where predicting draws nothing, so that `score.seed` generates nothing again."""
        return 0

    def predict(self, predictor: Predictor, rows: Rows, seed: int, title: str) -> Predictions:
        """The one way in which validation and testing run a model."""
        with progress_bar(title, len(rows)) as bar:
            start = time.perf_counter()
            predictions = self._predict(predictor, rows, seed, bar.update)
            predictions.seconds = time.perf_counter() - start
        seen = seen_in_training(rows, predictor.family.folder).tolist()
        for prediction, row, was_seen in zip(predictions.rows, rows, seen, strict=True):
            prediction.seen, prediction.columns = was_seen, columns_of(row)
        return predictions.model_copy(update={"method": predictor.method})

    @abstractmethod
    def _predict(self, predictor: Predictor, rows: Rows, seed: int, advance: ProgressCallback) -> Predictions: ...
