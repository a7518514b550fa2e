"""What MLflow is told about a run: its settings, curves, scores and files."""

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

_PARAMETER_LENGTH = 250  # what every MLflow store takes; config.json has the values whole


@contextmanager
def tracked_run(registry: Registry, experiment: str, name: str, tags: dict[str, str]) -> Iterator[str]:
    client = registry.client
    with registry.lock("experiments"):
        found = client.get_experiment_by_name(experiment)
        if found is None:
            location = home("mlflow", experiment).as_uri() if registry.is_sqlite else None
            found = client.get_experiment(client.create_experiment(experiment, artifact_location=location))
        elif found.lifecycle_stage == "deleted":
            client.restore_experiment(found.experiment_id)
    run_id, status = client.create_run(found.experiment_id, run_name=name, tags=tags).info.run_id, "FAILED"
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
    registry.client.log_dict(run_id, config, "config.json")
    logged = registry.client.get_run(run_id).data.params  # MLflow refuses to change one
    settings = [
        (key, value) for key, value in flatten(config["parameters"]) if _legal(key) not in logged and value is not None
    ]
    parameters = [Param(_legal(key), str(value)[:_PARAMETER_LENGTH]) for key, value in settings]
    now = int(time.time() * 1000)
    points = [(name, value, 0) for name, value in scores.items()]
    points += [(name, value, int(line["step"])) for line in history for name, value in line.items() if name != "step"]
    metrics = [Metric(_legal(name), value, now, step) for name, value, step in points]
    registry.client.log_batch(run_id, metrics=metrics, params=parameters)
    for file in files:
        registry.client.log_artifact(run_id, str(file))


def _legal(name: str) -> str:
    return re.sub(r"[^\w./ -]|(?<=\.)/|\.(?=[./])", "_", name)
