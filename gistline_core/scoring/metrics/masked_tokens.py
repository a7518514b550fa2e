"""The metrics of masked language models, which are means over the masked tokens."""

import numpy as np

from gistline_core.config import ScoreSettings
from gistline_core.scoring.metrics.metric import Floats, Metric, Statistics
from gistline_core.scoring.predictions import Predictions


class Perplexity(Metric):
    """The exponential of the mean loss on the masked tokens."""

    scores_ability = "fill-mask"

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        return self.mean_of(predictions.counts("loss"), predictions.masking, predictions.counts("masks"))

    def aggregate(self, sums: Floats) -> Floats:
        return np.exp(super().aggregate(sums))


class Accuracy(Metric):
    """The percentage of masked tokens that the model predicts correctly."""

    scores_ability = "fill-mask"

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        right = [100 * count for count in predictions.counts("right")]
        return self.mean_of(right, predictions.masking, predictions.counts("masks"))


METRICS = [Perplexity("perplexity", "Perplexity", -1), Accuracy("accuracy", "Accuracy")]
