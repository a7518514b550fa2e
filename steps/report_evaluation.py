from typing import Annotated

from zenml import get_step_context, step

from gistline_core.config.run import Parameters
from gistline_core.data.profile import Profile
from gistline_core.progress import log
from gistline_core.registry.pins import ModelPin
from gistline_core.registry.tracking import log_scores, log_settings, tracked_run
from gistline_core.report.findings import Findings
from gistline_core.report.pages import Report
from gistline_core.report.result import RunResult
from gistline_core.scoring.evaluation import PREDICTIONS_FILE, Evaluation
from materializers.records import RecordMaterializer
from materializers.results import ReportMaterializer
from steps.runtime.context import open_registry, resolved_config
from steps.runtime.outcome import publish


@step(enable_cache=False, output_materializers={"report": ReportMaterializer, "run_result": RecordMaterializer})
def report_evaluation(
    model: ModelPin, candidate: Evaluation, profile: Profile, parameters: Parameters
) -> tuple[Annotated[Report, "report"], Annotated[RunResult, "run_result"]]:
    """Writes the report and logs the scores to MLflow. The registry is left as it is."""
    registry = open_registry()
    folder = model.fetch(registry, weights=False)
    findings = Findings(model.name, parameters.gate.metric, model.manifest_in(folder), profile, candidate, {})
    if seen := int(candidate.seen.sum()):
        log.warning(f"{model.name} was trained on {seen:,} of these rows, so the scores flatter it.")
    report, result = publish(findings, **model.name_and_version, model_dir=str(folder))
    with tracked_run(registry, "evaluate", get_step_context().pipeline_run.name, {"model": model.name}) as run_id:
        log_settings(registry, run_id, resolved_config(parameters))
        log_scores(registry, run_id, result.metrics)
        for file in (report.path, candidate.path / PREDICTIONS_FILE):
            registry.client.log_artifact(run_id, str(file))
    return report, result
