"""Logs a run to MLflow: its settings, training curves, scores and files."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param

from gistline_core.config.section import flatten
from gistline_core.home import home
from gistline_core.registry.client import Registry
from gistline_core.registry.mlflow_internals import tracking_at
from gistline_core.registry.version import RUN_CONFIG_FILE

_PARAMETER_LENGTH = 250  # what every MLflow store takes; config.json has the values whole


@contextmanager
def tracked_run(registry: Registry, experiment: str, name: str, tags: dict[str, str]) -> Iterator[str]:
    """Starts an MLflow run and yields its id. The run ends as FINISHED, or as FAILED if the block raises.

    The experiment is created if it is missing, and restored if it was deleted.
    """
    client = registry.client
    with registry.lock("experiments"):
        found = client.get_experiment_by_name(experiment)
        if found is None:
            location = home("mlflow", experiment).as_uri() if registry.is_sqlite else None
            found = client.get_experiment(client.create_experiment(experiment, artifact_location=location))
        elif found.lifecycle_stage == "deleted":
            client.restore_experiment(found.experiment_id)

    run_id = client.create_run(found.experiment_id, run_name=name, tags=tags).info.run_id
    status = "FAILED"
    try:
        with tracking_at(registry.uri):
            yield run_id
        status = "FINISHED"
    finally:
        client.set_terminated(run_id, status)


def log_run(
    registry: Registry,
    run_id: str,
    config: dict[str, Any],
    scores: Mapping[str, float],
    history: Sequence[Mapping[str, float]],
    files: Iterable[Path],
) -> None:
    """Logs the config, the scores, the training history and these files to an existing MLflow run."""
    registry.client.log_dict(run_id, config, RUN_CONFIG_FILE)
    parameters = _new_parameters(config["parameters"], logged=registry.client.get_run(run_id).data.params)
    registry.client.log_batch(run_id, metrics=_metrics(scores, history), params=parameters)
    for file in files:
        registry.client.log_artifact(run_id, str(file))


def _new_parameters(settings: dict[str, Any], logged: Mapping[str, str]) -> list[Param]:
    """The settings as MLflow parameters, without those that are None or that the run has logged already.

    MLflow refuses to change a logged parameter.
    """
    parameters = []
    for key, value in flatten(settings):
        name = _legal_name(key)
        if name not in logged and value is not None:
            parameters.append(Param(name, str(value)[:_PARAMETER_LENGTH]))
    return parameters


def _metrics(scores: Mapping[str, float], history: Sequence[Mapping[str, float]]) -> list[Metric]:
    """The scores as MLflow metrics at step 0, followed by each value of the training history at its own step."""
    now_ms = int(time.time() * 1000)
    metrics = [Metric(_legal_name(name), value, now_ms, 0) for name, value in scores.items()]
    for entry in history:
        for name, value in entry.items():
            if name != "step":
                metrics.append(Metric(_legal_name(name), value, now_ms, int(entry["step"])))
    return metrics


def _legal_name(name: str) -> str:
    """The name with an underscore for each character that MLflow refuses in a metric's or parameter's name."""
    return re.sub(r"[^\w./ -]|(?<=\.)/|\.(?=[./])", "_", name)
