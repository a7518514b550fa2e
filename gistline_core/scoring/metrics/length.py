"""Metrics of the outputs' length, and of the time that they took."""

from gistline_core.config import ScoreSettings
from gistline_core.scoring.metrics.metric import Metric, Statistics
from gistline_core.scoring.predictions import Predictions

SECONDS = "seconds"


class Length(Metric):
    """The mean length of the outputs: in tokens where the model counted them, and otherwise in words."""

    comes_with = "tokens"
    measures_quality = False

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        if "tokens" in predictions.rows[0].counts:
            return self.mean_of(predictions.counts("tokens"), "unit:tokens")
        return self.mean_of([len(row.text.split()) for row in predictions.rows], "unit:words")


class AtLimit(Metric):
    """The percentage of outputs that were stopped by the limit on new tokens."""

    comes_with = "reached_limit"
    measures_quality = False

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        return self.mean_of([100 * reached for reached in predictions.counts("reached_limit")], "unit:percent")


class Seconds(Metric):
    """The mean time to predict one row. Only the total is known, so every row gets an equal share."""

    measures_quality = False

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        return self.mean_of([predictions.seconds / len(predictions.rows)] * len(predictions.rows), "unit:seconds")


METRICS = [Seconds(SECONDS, "Seconds a row", -1), Length("gen_len", "Length"), AtLimit("at_limit", "% at limit", -1)]
