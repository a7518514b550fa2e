"""Keeps a run's evidence in MLflow: with the version that it made, or as a run of its own."""

from typing import Any

from gistline_core.registry.client import Registry
from gistline_core.registry.tracking import log_run, tracked_run
from gistline_core.report.findings import Findings
from gistline_core.report.pages import REPORT_FILE, Report, write_model_card
from gistline_core.scoring.evaluation import PREDICTIONS_FILE, SUMMARY_FILE


def log_to_mlflow(
    registry: Registry, findings: Findings, report: Report, config: dict[str, Any], run_name: str
) -> None:
    scores, files = (
        findings.candidate.summary.values,
        [findings.candidate.path / PREDICTIONS_FILE, findings.candidate.path / SUMMARY_FILE, report.path],
    )
    for key, baseline in findings.baselines.items():
        scores |= {f"{key}/{name}": value for name, value in baseline.summary.values.items()}
    if not findings.training:
        with tracked_run(registry, "evaluate", run_name, {"model": findings.model}) as run_id:
            log_run(registry, run_id, config, scores, [], files)
    elif not registry.has_file(version := registry.get(findings.model), REPORT_FILE):  # the first report stands
        card = write_model_card(findings, report.path.parent)
        log_run(registry, version.mlflow_run_id, config, scores, findings.training.history, [card, *files])
        for trial in findings.search.trials if findings.search else []:
            tags = {"mlflow.parentRunId": version.mlflow_run_id, "state": trial.state}
            score = {} if trial.score is None else {f"validation/{findings.metric}": trial.score}
            with tracked_run(registry, version.name, f"trial-{trial.number}", tags) as run_id:
                log_run(registry, run_id, {"parameters": trial.settings}, score | {"seconds": trial.seconds}, [], [])
