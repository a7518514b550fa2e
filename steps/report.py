from typing import Annotated, Any

from zenml import get_step_context, step

from gistline_core.config import Parameters
from gistline_core.models.pins import ModelPin
from gistline_core.report.findings import Findings
from gistline_core.report.mlflow_log import log_to_mlflow
from gistline_core.report.pages import Report, write_page
from gistline_core.report.result import RunResult
from gistline_core.scoring.comparison import Comparison
from gistline_core.scoring.evaluation import PREDICTIONS_FILE, Evaluation
from gistline_core.scoring.gate import Verdict
from materializers import EvaluationMaterializer, RecordMaterializer, ReportMaterializer
from steps.runtime.context import earlier_outputs, input_uri, open_registry, resolved_config, scratch, show_on_run


@step(enable_cache=False, output_materializers=(ReportMaterializer, RecordMaterializer))
def write_report(
    subject: Verdict | ModelPin,
    candidate: Evaluation,
    parameters: Parameters,
    references: Evaluation | None = None,
    decoding: dict[str, Any] | None = None,
) -> tuple[Annotated[Report, "report"], Annotated[RunResult, "run_result"]]:
    """Writes the page to send to a colleague, on a training's verdict or on a model that was only evaluated."""
    context, registry = get_step_context(), open_registry()
    verdict, model = (None, subject) if isinstance(subject, ModelPin) else (subject, registry.pin(str(subject.model)))
    folder = model.fetch(registry, weights=False)
    manifest = model.manifest_in(folder)
    names = ("data_profile", "token_profile", "training_record", "search", "decoding_choice")
    profile, tokens, training, search, decodings = earlier_outputs(*names)
    if verdict and references:
        candidate = Comparison.gather(scratch(), candidate, verdict, references=references)
    findings = Findings(
        model.name,
        parameters,
        manifest,
        profile,
        candidate,
        verdict,
        tokens,
        training,
        search=search,
        decodings=decodings,
        fixed_decoding=decoding or {},
    )
    report = write_page(findings, scratch())
    champion = registry.champion(model.name_and_version["name"]) if verdict else None
    result = findings.result(
        run_id=str(context.pipeline_run.id),
        champion=champion and champion.version,
        model_dir=str(folder),
        report=ReportMaterializer.location(context.get_output_artifact_uri("report")),
        predictions=f"{EvaluationMaterializer.location(input_uri('candidate'))}/{PREDICTIONS_FILE}",
        **model.name_and_version,
    )
    log_to_mlflow(registry, findings, report, resolved_config(parameters), context.pipeline_run.name)

    # The open-source dashboard has no pages for models, so the run itself says what came of it.
    outcome = {"promoted": result.promoted, "verdict": result.reason} if verdict else {}
    baselines = {f"baseline_{key}": scores for key, scores in result.baselines.items()}
    show_on_run(
        {"model": model.name, **outcome, "warnings": result.warnings or None, "scores": result.metrics, **baselines}
    )
    return report, result
