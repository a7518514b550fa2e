"""Logs a run's scores and files to MLflow: with the version that it made, or as a run of its own."""

from typing import Any

from gistline_core.registry.client import Registry
from gistline_core.registry.tracking import log_run, tracked_run
from gistline_core.registry.version import REPORT_FILE, Version
from gistline_core.report.contents import ReportContents
from gistline_core.report.pages import Report, write_model_card
from gistline_core.scoring.evaluation import PREDICTIONS_FILE, SUMMARY_FILE
from gistline_core.search.trials import Search


def log_to_mlflow(
    registry: Registry, contents: ReportContents, report: Report, config: dict[str, Any], run_name: str
) -> None:
    """Logs a run's settings, scores, predictions and report to MLflow.

    An evaluation gets a new MLflow run named `run_name`. A training is logged to the run of its version, with the model
    card, the training history and any trials. A version that has a report already is left as it is.
    """
    candidate = contents.candidate
    files = [candidate.path / PREDICTIONS_FILE, candidate.path / SUMMARY_FILE, report.path]
    scores = candidate.summary.values
    for key, baseline in contents.baselines.items():
        scores |= {f"{key}/{name}": value for name, value in baseline.summary.values.items()}

    if not contents.verdict:
        if not contents.parameters.report.text:
            files = [report.path]
        with tracked_run(registry, "evaluate", run_name, {"model": contents.model}) as run_id:
            log_run(registry, run_id, config, scores, [], files)
        return

    version = registry.get(contents.model)
    if registry.has_file(version, REPORT_FILE):
        return
    card = write_model_card(contents, report.path.parent)
    history = contents.training.history if contents.training else []
    log_run(registry, version.mlflow_run_id, config, scores, history, [card, *files])
    if contents.search:
        _log_trials(registry, version, contents.search, contents.metric)


def _log_trials(registry: Registry, version: Version, search: Search, metric: str) -> None:
    """Logs each trial of a search as a child of the version's MLflow run."""
    for trial in search.trials:
        tags = {"mlflow.parentRunId": version.mlflow_run_id, "state": trial.state}
        score = {} if trial.score is None else {f"validation/{metric}": trial.score}
        with tracked_run(registry, version.name, f"trial-{trial.number}", tags) as run_id:
            log_run(registry, run_id, {"parameters": trial.settings}, score | {"seconds": trial.seconds}, [], [])
