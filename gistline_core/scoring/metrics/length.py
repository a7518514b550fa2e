from gistline_core.config import ScoreSettings
from gistline_core.scoring.metrics.metric import Metric, Statistics
from gistline_core.scoring.predictions import Predictions


class Length(Metric):
    comes_with = "tokens"

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        if "tokens" in predictions.rows[0].counts:
            return self.mean_of(predictions.counts("tokens"), "unit:tokens")
        return self.mean_of([len(row.text.split()) for row in predictions.rows], "unit:words")


class AtLimit(Metric):
    comes_with = "reached_limit"

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        return self.mean_of([100 * reached for reached in predictions.counts("reached_limit")], "unit:percent")


class Seconds(Metric):
    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        return self.mean_of([predictions.seconds / len(predictions.rows)] * len(predictions.rows), "unit:seconds")


METRICS = [Seconds("seconds", "Seconds a row", -1), Length("gen_len", "Length"), AtLimit("at_limit", "% at limit", -1)]
