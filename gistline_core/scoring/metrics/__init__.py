"""One file for each kind of metric, which lists its instances in `METRICS`."""

from gistline_core.config import ScoreSettings
from gistline_core.plugins import collect
from gistline_core.scoring.metrics.metric import Metric, Statistics
from gistline_core.scoring.metrics.user_function import UserFunction
from gistline_core.scoring.predictions import Predictions

METRICS_BY_NAME: dict[str, Metric] = {metric.name: metric for metric in collect(__name__, "METRICS")}


def metrics_for(ability: str) -> list[str]:
    return [name for name, metric in METRICS_BY_NAME.items() if metric.scores_ability == ability]


def metric_for(metric: str) -> Metric:
    """One of ours, or a user's `FILE.py:FUNCTION`. Any other name is that of a stored mean, of which more is better."""
    return UserFunction.at(metric) if ":" in metric else METRICS_BY_NAME.get(metric) or Metric(metric, metric)


def label(name: str) -> str:
    return "Loss" if name == "loss" else metric_for(name).label


def direction(name: str) -> int:
    return -1 if name == "loss" else metric_for(name).direction


def measure(predictions: Predictions, settings: ScoreSettings) -> dict[str, Statistics]:
    """The metrics asked for, and those that come with what the model has counted."""
    counted = [name for name, metric in METRICS_BY_NAME.items() if metric.comes_with in predictions.rows[0].counts]
    return {
        one.name: one.measure(predictions, settings)
        for one in map(metric_for, dict.fromkeys([*settings.metrics, *counted]))
    }


def figure(value: float) -> str:
    """One decimal, or two for a metric that goes from 0 to 1."""
    return f"{value:.2f}" if 0 < abs(value) < 1 else f"{value:.1f}"
