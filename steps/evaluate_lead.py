from typing import Annotated

from zenml import step

from gistline_core.config.scores import MetricName, ScoreSettings
from gistline_core.data.rows import Splits
from gistline_core.scoring import lead
from gistline_core.scoring.evaluation import Evaluation
from materializers.results import EvaluationMaterializer
from steps.runtime.cache import evaluation_code, keyed_on
from steps.runtime.context import scratch, show_on_step


@step(cache_policy=keyed_on(evaluation_code), output_materializers=EvaluationMaterializer)
def evaluate_lead(splits: Splits, metric: MetricName, settings: ScoreSettings) -> Annotated[Evaluation, "evaluation"]:
    """Scores each source's first sentences as its summary."""
    evaluation = lead.evaluate_lead(splits, metric, settings, scratch())
    show_on_step({"scores": evaluation.summary.values, **evaluation.summary.method})
    return evaluation
