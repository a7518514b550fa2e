"""ZenML's copies of the weights. Its cache never looks at their files, so it is told when they are gone or damaged."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from zenml import get_step_context
from zenml.artifacts.utils import load_artifact_store
from zenml.client import Client
from zenml.utils.io_utils import is_remote
from zenml.utils.pagination_utils import depaginate
from zenml.utils.time_utils import utc_now

from gistline_core.errors import InputError
from gistline_core.models.folder import ModelFolder, fingerprint
from gistline_core.registry.version import Version
from materializers.model import ModelMaterializer
from steps.runtime.context import input_hash

_HOLD_WEIGHTS = {"train_model": "trained_weights", "package_model": "packaged_model"}


def delete_weights(client: Client, deleted: list[Version], kept: list[Version]) -> None:
    """The records stay, for the runs' history."""
    doomed, needed = (_weights_of(client, [one.zenml_run_id for one in versions]) for versions in (deleted, kept))
    for artifact in _copies(client, doomed - needed):
        _forget(client, artifact)
        store = load_artifact_store(artifact.artifact_store_id, client.zen_store)
        if store.exists(artifact.uri):
            store.rmtree(artifact.uri)


def forget_damaged_weights(client: Client, run_ids: list[str]) -> None:
    for artifact in _copies(client, _weights_of(client, run_ids)):
        folder = Path(ModelMaterializer.location(artifact.uri))
        if not is_remote(artifact.uri) and fingerprint(folder) != artifact.content_hash:
            _forget(client, artifact)


def check_weights(model: ModelFolder, input_name: str) -> None:
    if fingerprint(model.path) != input_hash(input_name):
        context, client = get_step_context(), Client()
        _forget(client, context.inputs[input_name][0])
        forget_damaged_weights(client, [str(context.pipeline_run.id)])
        raise InputError(f"The stored weights in {model.path} are damaged.\nThe same command now makes them afresh.")


def _weights_of(client: Client, run_ids: list[str]) -> set[tuple[str, str | None]]:
    """By content: versions that differ only in their decoding share their trained weights."""
    runs = [run for run_id in run_ids for run in client.list_pipeline_runs(id=run_id).items]
    return {
        (name, artifact.content_hash)
        for run in runs
        for step, name in _HOLD_WEIGHTS.items()
        if step in run.steps
        for artifact in run.steps[step].outputs.get(name, [])
    }


def _copies(client: Client, weights: set[tuple[str, str | None]]) -> Iterator[Any]:
    artifact: Any
    for name in {name for name, _ in weights}:
        for artifact in depaginate(client.list_artifact_versions, artifact=name):
            if (name, artifact.content_hash) in weights and artifact.materializer.module == "materializers.model":
                yield artifact


def _forget(client: Client, artifact: Any) -> None:
    if artifact.producer_step_run_id:
        client.update_step_run(artifact.producer_step_run_id, cache_expires_at=utc_now() - timedelta(seconds=1))
