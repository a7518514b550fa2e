"""Logs a run's scores and files to MLflow: with the version that it made, or as a run of its own."""

import json
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gistline_core import migrations
from gistline_core.config.loading import nested, with_settings
from gistline_core.registry.client import Registry
from gistline_core.registry.labels import keep_labelled_rows
from gistline_core.registry.privacy import may_quote
from gistline_core.registry.tracking import log_run, tracked_run
from gistline_core.registry.version import REPORT_FILE, TAG, Version
from gistline_core.report.contents import ReportContents
from gistline_core.report.digest import DIGEST_FILE
from gistline_core.report.pages import Report, write_model_card, write_page
from gistline_core.report.refresh import editing_reports, refresh
from gistline_core.scoring.evaluation import PREDICTIONS_FILE, SUMMARY_FILE
from gistline_core.search.trials import Search

_REPORTED_TAG = f"{TAG}reported_verdicts"
"""The tag of a version's MLflow run that says how many verdicts the version had when its report was written."""


def log_to_mlflow(
    registry: Registry, contents: ReportContents, report: Report, config: dict[str, Any], run_name: str
) -> None:
    """Logs a run's settings, scores, predictions and report to MLflow.

    An evaluation gets a new MLflow run named `run_name`. A training is logged to the run of its version, with the model
    card, the training history and any trials. A version that has a report already gets new files and scores only
    for a new verdict.
    """
    if not contents.verdict:
        files = _files(contents, report) if contents.parameters.report.text else [report.path]
        with tracked_run(registry, "evaluate", run_name, {"model": contents.model}) as run_id:
            log_run(registry, run_id, config, _scores(contents), [], files)
        return

    version = registry.get(contents.model)
    verdict_count = str(len(version.verdicts))
    if not registry.has_file(version, REPORT_FILE):
        files = [*_write_version_files(contents, report.path.parent), *_files(contents, report)]
        history = contents.training.history if contents.training else []
        log_run(registry, version.mlflow_run_id, config, _scores(contents), history, files)
        if contents.search:
            _log_trials(registry, version, contents.search, contents.metric)
    elif contents.verdict.reason != version.reason:  # it is the champion already, or a later run has judged it
        return
    elif registry.client.get_run(version.mlflow_run_id).data.tags.get(_REPORTED_TAG) != verdict_count:
        _replace_report(registry, version, contents, config)
    registry.client.set_tag(version.mlflow_run_id, _REPORTED_TAG, verdict_count)
    refresh(registry, version)


def _replace_report(registry: Registry, version: Version, contents: ReportContents, config: dict[str, Any]) -> None:
    """Replaces a version's stored files and scores with those of its latest verdict.

    A version that was stored with `report.text` off stays so.
    """
    keep_labelled_rows(registry, version)
    if not may_quote(registry, version):
        without_text = {"report.text": False}
        contents = replace(contents, parameters=with_settings(contents.parameters, without_text))
        config = nested(without_text, config)

    with TemporaryDirectory() as scratch, editing_reports(registry):
        folder = Path(scratch)
        files = [*_write_version_files(contents, folder), *_files(contents, write_page(contents, folder))]
        log_run(registry, version.mlflow_run_id, config, _scores(contents), [], files)
    metrics = json.dumps(contents.candidate.summary.values)
    registry.client.set_model_version_tag(version.name, str(version.version), f"{TAG}metrics", metrics)


def _write_version_files(contents: ReportContents, folder: Path) -> list[Path]:
    """Writes the files that only a version has, its model card and its digest, and returns their paths."""
    digest = folder / DIGEST_FILE
    digest.write_text(json.dumps(migrations.DIGEST.stamp(contents.digest.model_dump(mode="json"))))
    return [write_model_card(contents, folder), digest]


def _files(contents: ReportContents, report: Report) -> list[Path]:
    """The candidate's predictions, its scores and the report. The report is last, and so marks a finished upload."""
    return [contents.candidate.path / PREDICTIONS_FILE, contents.candidate.path / SUMMARY_FILE, report.path]


def _scores(contents: ReportContents) -> dict[str, float]:
    """The candidate's scores by name, and each baseline's as `versus_BASELINE.NAME`.

    MLflow's pages go by the alphabet, and put any name with a slash first. This way they open on the model's own.
    """
    scores = contents.candidate.summary.values
    for key, baseline in contents.baselines.items():
        scores |= {f"versus_{key}.{name}": value for name, value in baseline.summary.values.items()}
    return scores


def _log_trials(registry: Registry, version: Version, search: Search, metric: str) -> None:
    """Logs each trial of a search as a child of the version's MLflow run."""
    for trial in search.trials:
        tags = {"mlflow.parentRunId": version.mlflow_run_id, "state": trial.state}
        score = {} if trial.score is None else {f"validation/{metric}": trial.score}
        with tracked_run(registry, version.name, f"trial-{trial.number}", tags) as run_id:
            log_run(registry, run_id, {"parameters": trial.settings}, score | {"seconds": trial.seconds}, [], [])
