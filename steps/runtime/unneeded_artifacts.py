"""Finds the bulky artifacts that only old runs used: rows, tokens, predictions and weights."""

from collections.abc import Collection, Iterable
from typing import Any

from zenml.client import Client
from zenml.enums import ExecutionStatus
from zenml.utils.pagination_utils import depaginate

from gistline_core.registry.client import Registry
from gistline_core.registry.version import Version
from steps.runtime.stored_artifacts import has_files, own_artifacts

_BULKY_TYPES = {"Splits", "Rows", "Tokenized", "Spool", "ModelFolder", "Predictions", "Evaluation", "Comparison"}


def unneeded_artifacts(
    client: Client, registry: Registry, kept: list[Version], pipelines: Collection[str]
) -> list[Any]:
    """The bulky artifacts of gistline's that have files, and that no run but an old one made or read.

    `pipelines` are the names of gistline's own. The runs of the `kept` versions are never old.
    """
    runs: list[Any] = depaginate(client.list_pipeline_runs, sort_by="asc:created", size=1000)
    old_ids = _old_run_ids(client, registry, runs, pipelines) - {version.zenml_run_id for version in kept}
    if not old_ids:
        return []

    needed = _artifacts_of(client, [run for run in runs if str(run.id) not in old_ids])
    needed_ids = {artifact.id for artifact in needed}
    # A later run may have made the same weights again, and the cache then has its copy.
    needed_weights = {artifact.content_hash for artifact in needed if artifact.data_type.attribute == "ModelFolder"}
    return [
        artifact
        for artifact in own_artifacts(client)
        if artifact.data_type.attribute in _BULKY_TYPES
        and artifact.id not in needed_ids
        and artifact.content_hash not in needed_weights
        and str(artifact.producer_pipeline_run_id) in old_ids
        and has_files(client, artifact)
    ]


def _old_run_ids(client: Client, registry: Registry, runs: list[Any], pipelines: Collection[str]) -> set[str]:
    """The ids of the runs whose artifacts matter only to this registry's versions. `runs` come oldest first.

    Those are the runs that registered a model here, and those of gistline's pipelines on this stack that registered
    none. A pipeline's last run is not among the latter if it failed, since the same command goes on from its artifacts.
    """
    registering: list[Any] = depaginate(
        client.list_run_steps, name="register_model", status=ExecutionStatus.COMPLETED, hydrate=True
    )
    mlflow_runs = {step.pipeline_run_id: step.run_metadata.get("mlflow_run_id") for step in registering}
    old_ids = {run_id for run_id, mlflow_run in mlflow_runs.items() if mlflow_run and registry.has_run(mlflow_run)}

    stack_id = client.active_stack_model.id
    on_this_stack = {run.id for run in depaginate(client.list_pipeline_runs, stack_id=stack_id, size=1000)}
    for name in pipelines:
        own = [run for run in runs if run.id in on_this_stack and run.pipeline and run.pipeline.name == name]
        if own and not own[-1].status.is_successful:
            own.pop()
        old_ids.update(run.id for run in own if run.id not in mlflow_runs)
    return {str(run_id) for run_id in old_ids}


def _artifacts_of(client: Client, runs: Iterable[Any]) -> list[Any]:
    """Every input and output of the runs' steps, those from the cache included."""
    artifacts = []
    for run in runs:
        step: Any
        for step in depaginate(client.list_run_steps, pipeline_run_id=run.id, size=1000):
            for versions in (*step.inputs.values(), *step.outputs.values()):
                artifacts += versions
    return artifacts
