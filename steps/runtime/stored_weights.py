"""Deletes ZenML's copies of the weights of pruned versions."""

from datetime import timedelta
from typing import Any

from zenml.artifacts.utils import load_artifact_store
from zenml.client import Client
from zenml.utils.pagination_utils import depaginate
from zenml.utils.time_utils import utc_now

from gistline_core.registry.version import Version

_HOLD_WEIGHTS = {"train_model": "trained_weights", "package_model": "packaged_model"}


def delete_weights(client: Client, deleted: list[Version], kept: list[Version]) -> None:
    for name, content_hash in _weights_of(client, deleted) - _weights_of(client, kept):
        _delete_files(client, name, content_hash)


def _weights_of(client: Client, versions: list[Version]) -> set[tuple[str, str | None]]:
    """By content: versions that differ only in their decoding share their trained weights."""
    runs = [run for version in versions for run in client.list_pipeline_runs(id=version.zenml_run_id).items]
    return {
        (name, artifact.content_hash)
        for run in runs
        for step, name in _HOLD_WEIGHTS.items()
        for artifact in run.steps[step].outputs.get(name, [])
    }


def _delete_files(client: Client, name: str, content_hash: str | None) -> None:
    """The records stay, for the runs' history. The cache must forget them first: it never looks for the files."""
    artifact: Any
    for artifact in depaginate(client.list_artifact_versions, artifact=name):
        if artifact.content_hash == content_hash and artifact.materializer.module == "materializers.model":
            if artifact.producer_step_run_id:
                client.update_step_run(artifact.producer_step_run_id, cache_expires_at=utc_now() - timedelta(seconds=1))
            store = load_artifact_store(artifact.artifact_store_id, client.zen_store)
            if store.exists(artifact.uri):
                store.rmtree(artifact.uri)
