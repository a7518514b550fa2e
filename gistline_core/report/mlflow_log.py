"""Keeps a run's evidence in MLflow: with the version that it made, or as a run of its own."""

from typing import Any

from gistline_core.registry.client import Registry
from gistline_core.registry.tracking import log_run, tracked_run
from gistline_core.registry.version import REPORT_FILE
from gistline_core.report.contents import ReportContents
from gistline_core.report.pages import Report, write_model_card
from gistline_core.scoring.evaluation import PREDICTIONS_FILE, SUMMARY_FILE


def log_to_mlflow(
    registry: Registry, contents: ReportContents, report: Report, config: dict[str, Any], run_name: str
) -> None:
    scores, files = (
        contents.candidate.summary.values,
        [contents.candidate.path / PREDICTIONS_FILE, contents.candidate.path / SUMMARY_FILE, report.path],
    )
    for key, baseline in contents.baselines.items():
        scores |= {f"{key}/{name}": value for name, value in baseline.summary.values.items()}
    if not contents.verdict:
        with tracked_run(registry, "evaluate", run_name, {"model": contents.model}) as run_id:
            log_run(registry, run_id, config, scores, [], files)
    elif not registry.has_file(version := registry.get(contents.model), REPORT_FILE):  # the first report stands
        card = write_model_card(contents, report.path.parent)
        history = contents.training.history if contents.training else []
        log_run(registry, version.mlflow_run_id, config, scores, history, [card, *files])
        for trial in contents.search.trials if contents.search else []:
            tags = {"mlflow.parentRunId": version.mlflow_run_id, "state": trial.state}
            score = {} if trial.score is None else {f"validation/{contents.metric}": trial.score}
            with tracked_run(registry, version.name, f"trial-{trial.number}", tags) as run_id:
                log_run(registry, run_id, {"parameters": trial.settings}, score | {"seconds": trial.seconds}, [], [])
