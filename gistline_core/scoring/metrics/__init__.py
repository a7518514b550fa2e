"""One file for each kind of metric, which lists its instances in `METRICS`."""

from gistline_core.config import ScoreSettings
from gistline_core.plugins import collect
from gistline_core.scoring.metrics.metric import Metric, Statistics
from gistline_core.scoring.predictions import Predictions

METRICS_BY_NAME: dict[str, Metric] = {metric.name: metric for metric in collect(__name__, "METRICS")}


def metrics_for(ability: str) -> list[str]:
    return [name for name, metric in METRICS_BY_NAME.items() if metric.scores_ability == ability]


def label(name: str) -> str:
    """Also for what is no `Metric`: the loss, and scores from `evaluate`."""
    return METRICS_BY_NAME[name].label if name in METRICS_BY_NAME else name.replace("loss", "Loss")


def direction(name: str) -> int:
    return -1 if name == "loss" else METRICS_BY_NAME[name].direction


def measure(predictions: Predictions, settings: ScoreSettings) -> dict[str, Statistics]:
    """The metrics asked for, and those that come with what the model has counted."""
    counted = [name for name, metric in METRICS_BY_NAME.items() if metric.comes_with in predictions.rows[0].counts]
    return {name: METRICS_BY_NAME[name].measure(predictions, settings) for name in [*settings.metrics, *counted]}
