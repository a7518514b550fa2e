"""How a run ends: with a report, a result, and its headline on the run's page."""

from typing import Any

from zenml import get_step_context

from gistline_core.report.findings import Findings
from gistline_core.report.pages import Report, write_report
from gistline_core.report.result import RunResult
from gistline_core.scoring.evaluation import PREDICTIONS_FILE
from materializers.results import EvaluationMaterializer, ReportMaterializer
from steps.runtime.context import input_uri, scratch, show_on_run


def publish(findings: Findings, **known: Any) -> tuple[Report, RunResult]:
    """For a step with a `candidate` input and a `report` output."""
    context = get_step_context()
    result = findings.result(
        run_id=str(context.pipeline_run.id),
        report=ReportMaterializer.location(context.get_output_artifact_uri("report")),
        predictions=f"{EvaluationMaterializer.location(input_uri('candidate'))}/{PREDICTIONS_FILE}",
        **known,
    )
    # The open-source dashboard has no pages for models, so the run itself says what came of it.
    verdict = {"promoted": result.promoted, "verdict": result.reason} if findings.verdict else {}
    baselines = {f"baseline_{key}": scores for key, scores in result.baselines.items()}
    show_on_run({"model": findings.model, **verdict, "scores": result.metrics, **baselines})
    return write_report(findings, scratch()), result
