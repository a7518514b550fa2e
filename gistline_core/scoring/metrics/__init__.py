"""The metrics, by name. Each kind of metric has one file, which lists its instances in `METRICS`."""

from collections.abc import Iterable

from gistline_core.config import ScoreSettings
from gistline_core.plugins import collect
from gistline_core.scoring.metrics.metric import Metric, Statistics
from gistline_core.scoring.metrics.user_function import UserFunction
from gistline_core.scoring.predictions import Predictions

METRICS_BY_NAME: dict[str, Metric] = {metric.name: metric for metric in collect(__name__, "METRICS")}


def metrics_for(ability: str) -> list[str]:
    """The names of the built-in metrics that score models with this ability, `generate` or `fill-mask`."""
    return [name for name, metric in METRICS_BY_NAME.items() if metric.scores_ability == ability]


def metric_for(metric: str) -> Metric:
    """The built-in metric of this name, or a user's `FILE.py:FUNCTION`.

    Any other name is taken to be that of a stored mean, and gives a plain `Metric` in which higher is better.
    """
    if ":" in metric:
        return UserFunction.at(metric)
    return METRICS_BY_NAME.get(metric) or Metric(metric, metric)


def label(name: str) -> str:
    """The display name of a metric or of `loss`, such as `ROUGE-L` for `rougeL`."""
    return "Loss" if name == "loss" else metric_for(name).label


def direction(name: str) -> int:
    """+1 if higher is better in this metric, and -1 if lower is, as for `loss`."""
    return -1 if name == "loss" else metric_for(name).direction


def in_tables(names: Iterable[str]) -> list[list[str]]:
    """The metrics of each table of scores. Those of faithfulness and the descriptive ones share the second."""
    general: list[str] = []
    of_faithfulness: list[str] = []
    descriptive: list[str] = []
    for name in names:
        if metric_for(name).is_descriptive:
            descriptive.append(name)
        elif metric_for(name).needs_source:
            of_faithfulness.append(name)
        else:
            general.append(name)
    return [table for table in (general, of_faithfulness + descriptive) if table]


def measure(predictions: Predictions, settings: ScoreSettings) -> dict[str, Statistics]:
    """The per-row statistics of each metric in the settings, and of each that comes with the predictions' counts."""
    counted = [name for name, metric in METRICS_BY_NAME.items() if metric.comes_with in predictions.rows[0].counts]
    metrics = map(metric_for, dict.fromkeys([*settings.metrics, *counted]))
    return {metric.name: metric.measure(predictions, settings) for metric in metrics}


def figure(value: float) -> str:
    """A score as text with one decimal. A nonzero score under 1 in size gets two, for metrics that go from 0 to 1."""
    return f"{value:.2f}" if 0 < abs(value) < 1 else f"{value:.1f}"
