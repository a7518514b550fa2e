from typing import Annotated

from zenml import step

from gistline_core.data.profile import Profile
from gistline_core.inference.manifest import Manifest
from gistline_core.registry.pins import ModelPin
from gistline_core.registry.tracking import log_scores
from gistline_core.registry.version import Version
from gistline_core.report.findings import Findings
from gistline_core.report.pages import MODEL_CARD_FILE, REPORT_FILE, Report, model_card
from gistline_core.report.result import RunResult
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.gate import Verdict
from gistline_core.tasks.tokenized import TokenProfile
from gistline_core.training.job import TrainingRecord
from materializers.records import RecordMaterializer
from materializers.results import ReportMaterializer
from steps.runtime.context import open_registry
from steps.runtime.outcome import publish


@step(enable_cache=False, output_materializers={"report": ReportMaterializer, "run_result": RecordMaterializer})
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
) -> tuple[Annotated[Report, "report"], Annotated[RunResult, "run_result"]]:
    """Writes the page to send to a colleague, and stores it and the model card with the version."""
    registry = open_registry()
    baselines = {key: one for key, one in {"champion": champion, "base": base, "lead": lead}.items() if one}
    findings = Findings(
        model=str(version),
        metric=metric,
        manifest=Manifest.read(folder := registry.folder(version)),
        profile=profile,
        candidate=candidate,
        baselines=baselines,
        champion=champion_model.name if champion_model else None,
        verdict=verdict,
        tokens=tokens,
        training=training,
    )
    in_use = registry.champion(version.name)
    report, result = publish(
        findings,
        name=version.name,
        version=version.version,
        champion=in_use and in_use.version,
        model_dir=str(folder),
    )
    client, run_id = registry.client, version.mlflow_run_id
    if REPORT_FILE not in [stored.path for stored in client.list_artifacts(run_id)]:  # the first report stands
        rivals = {f"{key}/{name}": value for key, one in result.baselines.items() for name, value in one.items()}
        log_scores(registry, run_id, rivals)
        client.log_text(run_id, model_card(findings), MODEL_CARD_FILE)
        client.log_artifact(run_id, str(report.path))
    return report, result
