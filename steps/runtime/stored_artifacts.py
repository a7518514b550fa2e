"""Deletes the files of ZenML's artifacts, and finds the runs that may be using them.

ZenML's cache never looks at an artifact's files, so it must be told when they are gone or damaged.
"""

from datetime import timedelta
from typing import Any

from zenml.artifacts.utils import load_artifact_store
from zenml.client import Client
from zenml.utils.pagination_utils import depaginate
from zenml.utils.time_utils import utc_now

_OWN_MATERIALIZERS = {f"materializers.{module}" for module in ("data", "model", "records", "results")}


def own_artifacts(client: Client) -> list[Any]:
    """The artifacts that gistline's materializers stored in the active project, with or without their files."""
    artifacts: list[Any] = depaginate(client.list_artifact_versions, size=1000)
    return [artifact for artifact in artifacts if artifact.materializer.module in _OWN_MATERIALIZERS]


def has_files(client: Client, artifact: Any) -> bool:
    """Whether the artifact's files are still in its artifact store."""
    return load_artifact_store(artifact.artifact_store_id, client.zen_store).exists(artifact.uri)


def discard(client: Client, artifact: Any) -> None:
    """Deletes an artifact's files, and drops it from the cache. Its record stays, for the runs' history."""
    expire_cache(client, artifact)
    store = load_artifact_store(artifact.artifact_store_id, client.zen_store)
    if store.exists(artifact.uri):
        store.rmtree(artifact.uri)


def expire_cache(client: Client, artifact: Any) -> None:
    """Expires the cache entry of every step run that has the artifact as an output, so that the step runs again."""
    if not (producer := artifact.producer_step_run_id):
        return
    cache_hits: list[Any] = depaginate(client.list_run_steps, original_step_run_id=producer)
    for step_run_id in (producer, *(step.id for step in cache_hits)):
        client.update_step_run(step_run_id, cache_expires_at=utc_now() - timedelta(seconds=1))


def unfinished_runs(client: Client) -> list[str]:
    """The names of the runs with gistline's steps that ZenML has as unfinished, on any machine.

    A killed run is among them until it is marked as failed. `killed_runs.idle_store` does that first.
    """
    runs: list[Any] = depaginate(client.list_pipeline_runs, in_progress=True)
    return [run.name for run in runs if not run.status.is_finished and _has_own_steps(run)]


def _has_own_steps(run: Any) -> bool:
    """Whether a step of the run stores an output with one of gistline's materializers."""
    steps = run.snapshot.step_configurations.values() if run.snapshot else []
    return any(
        source.module in _OWN_MATERIALIZERS
        for step in steps
        for output in step.config.outputs.values()
        for source in output.materializer_source
    )
