from typing import Annotated

from zenml import step
from zenml.materializers import BuiltInMaterializer

from gistline_core.config import GateSettings, ScoreSettings
from gistline_core.data.rows import Rows, Splits
from gistline_core.models.pins import ModelPin
from gistline_core.scoring.comparison import Comparison
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.gate import judge
from gistline_core.scoring.lead_baseline import lead_predictions
from gistline_core.scoring.predictions import Predictions
from materializers import ComparisonMaterializer, EvaluationMaterializer
from steps.runtime.cache_keys import keyed_on, scoring_code
from steps.runtime.context import scratch, show_on_step


@step(cache_policy=keyed_on(scoring_code), output_materializers=(EvaluationMaterializer, BuiltInMaterializer))
def evaluate_model(
    predictions: Predictions | None, settings: ScoreSettings
) -> Annotated[Evaluation | None, "evaluation"]:
    """Scores each row of one system's predictions."""
    return _evaluate(predictions, settings) if predictions else None


@step(cache_policy=keyed_on(scoring_code), output_materializers=EvaluationMaterializer)
def evaluate_lead(
    splits: Splits, test_rows: Rows, metric: str, settings: ScoreSettings
) -> Annotated[Evaluation, "evaluation"]:
    """Scores each source's first sentences as its summary."""
    return _evaluate(lead_predictions(splits, test_rows, metric, settings), settings)


@step(enable_cache=False, output_materializers=ComparisonMaterializer)
def compare_models(
    candidate: Evaluation,
    base: Evaluation,
    champion: Evaluation | None,
    champion_model: ModelPin | None,
    gate: GateSettings,
    seed: int,
    lead: Evaluation | None = None,
) -> Annotated[Comparison, "comparison"]:
    """The gate: is the candidate better than the champion, or than the untuned model where there is none?"""
    verdict = judge(candidate, champion or base, champion_model.name if champion_model else None, lead, gate, seed)
    show_on_step(verdict.model_dump())
    return Comparison.gather(scratch(), candidate, verdict, base=base, champion=champion, lead=lead)


def _evaluate(predictions: Predictions, settings: ScoreSettings) -> Evaluation:
    evaluation = Evaluation.write(scratch(), predictions, settings)
    show_on_step({"scores": evaluation.summary.values, **predictions.method})
    return evaluation
