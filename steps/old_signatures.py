"""A schedule holds its graph. These are today's steps, under the signatures that format 1's schedules call."""

# mypy: disable-error-code="no-any-return"
from typing import Annotated, Any

from zenml import get_step_context, step

from gistline_core.config import DataSettings, GateSettings, Parameters, ScoreSettings
from gistline_core.data.profile import Profile
from gistline_core.data.rows import Rows, Splits
from gistline_core.models.folder import ModelFolder
from gistline_core.models.pins import ModelPin
from gistline_core.registry.version import Version
from gistline_core.report.pages import Report
from gistline_core.report.result import RunResult
from gistline_core.scoring.comparison import Comparison
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.gate import Verdict
from gistline_core.scoring.preparation import pin_metrics
from gistline_core.tasks.tokenization import TokenProfile
from gistline_core.training.job import TrainingRecord
from steps import evaluation, inputs, prediction, registry, report
from steps.runtime.cache_keys import prediction_code, scoring_code
from steps.runtime.context import scratch

Outcome = tuple[Annotated[Report, "report"], Annotated[RunResult, "run_result"]]
TestRows = Annotated[Rows, "test_rows"]
DataProfile = Annotated[Profile, "data_profile"]


def evaluation_code() -> str:
    return prediction_code() + scoring_code()


@step
def load_data(task: str, settings: DataSettings) -> tuple[Annotated[Splits, "data_splits"], TestRows, DataProfile]:
    splits, test_rows, profile = inputs.load_data.entrypoint(task, settings)
    return splits, test_rows, profile  # ZenML looks for a written-out tuple


@step
def load_test_data(task: str, settings: DataSettings) -> tuple[TestRows, DataProfile]:
    _, test_rows, profile = inputs.load_data.entrypoint(task, settings, test_only=True)
    return test_rows, profile


@step
def resolve_models(
    splits: Splits, profile: Profile, parameters: Parameters
) -> tuple[
    Annotated[ModelPin, "base_model"],
    Annotated[ModelPin, "untuned_model"],
    Annotated[ModelPin | None, "champion_model"],
]:
    base, untuned, champion, *_ = inputs.resolve_models.entrypoint(parameters, profile, splits)
    return base, untuned, champion


@step
def resolve_model(
    parameters: Parameters, decoding: dict[str, Any], profile: Profile | None = None
) -> Annotated[ModelPin, "chosen_model"]:
    return inputs.resolve_models.entrypoint(parameters, profile, decoding=decoding)[1]


@step
def evaluate_model(
    model: ModelFolder | ModelPin | None, test_rows: Rows, settings: ScoreSettings
) -> Annotated[Evaluation | None, "evaluation"]:
    return evaluation.evaluate_model.entrypoint(
        prediction.predict_with_model.entrypoint(model, test_rows, settings.seed), pin_metrics(settings)
    )


@step
def evaluate_lead(splits: Splits, metric: str, settings: ScoreSettings) -> Annotated[Evaluation, "evaluation"]:
    return evaluation.evaluate_lead.entrypoint(splits, splits.with_columns("test"), metric, pin_metrics(settings))


@step
def register_model(
    model: ModelFolder, evaluation: Evaluation, training: TrainingRecord, parameters: Parameters
) -> Annotated[Version, "registered_version"]:
    return registry.register_model.entrypoint(model, evaluation, parameters.registered_name)


@step
def promote_model(
    version: Version,
    candidate: Evaluation,
    base: Evaluation,
    champion: Evaluation | None,
    champion_model: ModelPin | None,
    gate: GateSettings,
    seed: int,
    promote: bool,
    lead: Evaluation | None = None,
) -> Annotated[Verdict, "verdict"]:
    comparison = evaluation.compare_models.entrypoint(candidate, base, champion, _parameters(), lead)
    return registry.promote_model.entrypoint(version, comparison, promote)


@step
def write_report(
    verdict: Verdict,
    version: Version,
    candidate: Evaluation,
    base: Evaluation,
    champion: Evaluation | None,
    champion_model: ModelPin | None,
    profile: Profile,
    tokens: TokenProfile,
    training: TrainingRecord,
    metric: str,
    lead: Evaluation | None = None,
) -> Outcome:
    comparison = Comparison.gather(scratch(), candidate, verdict, base=base, champion=champion, lead=lead)
    page, result = report.write_report.entrypoint(verdict, comparison, _parameters())
    return page, result


@step
def report_evaluation(model: ModelPin, candidate: Evaluation, profile: Profile, parameters: Parameters) -> Outcome:
    page, result = report.write_report.entrypoint(model, candidate, parameters)
    return page, result


def _parameters() -> Parameters:
    return Parameters(**get_step_context().pipeline_run.steps["register_model"].config.parameters["parameters"])
