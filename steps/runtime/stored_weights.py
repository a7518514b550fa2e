"""Checks and deletes ZenML's copies of the weights.

ZenML's cache never looks at an artifact's files, so it must be told when they are gone or damaged.
"""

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

_WEIGHT_OUTPUTS = {"train_model": "trained_weights", "package_model": "packaged_model"}
"""The steps that store weights, each with the name of the output that holds them."""


def delete_weights(client: Client, deleted: list[Version], kept: list[Version]) -> None:
    """Deletes ZenML's copies of the deleted versions' weights, except those that a kept version shares.

    The artifacts' records stay, for the runs' history.
    """
    unwanted = _weights_of(client, [version.zenml_run_id for version in deleted])
    needed = _weights_of(client, [version.zenml_run_id for version in kept])
    for artifact in _copies(client, unwanted - needed):
        _forget(client, artifact)
        store = load_artifact_store(artifact.artifact_store_id, client.zen_store)
        if store.exists(artifact.uri):
            store.rmtree(artifact.uri)


def forget_damaged_weights(client: Client, run_ids: list[str]) -> None:
    """Drops from ZenML's cache each local copy of these runs' weights whose files do not match their hash."""
    for artifact in _copies(client, _weights_of(client, run_ids)):
        folder = Path(ModelMaterializer.location(artifact.uri))
        if not is_remote(artifact.uri) and fingerprint(folder) != artifact.content_hash:
            _forget(client, artifact)


def check_weights(model: ModelFolder, input_name: str) -> None:
    """Raises an `InputError` if the model's files do not match the hash of the step's input of this name.

    The damaged weights are first dropped from ZenML's cache, so that the next run makes them afresh.
    """
    if fingerprint(model.path) != input_hash(input_name):
        context = get_step_context()
        client = Client()
        _forget(client, context.inputs[input_name][0])
        forget_damaged_weights(client, [str(context.pipeline_run.id)])
        raise InputError(f"The stored weights in {model.path} are damaged.\nThe same command now makes them afresh.")


def _weights_of(client: Client, run_ids: list[str]) -> set[tuple[str, str | None]]:
    """The artifact name and the content hash of each set of weights that these runs trained or packaged.

    Weights are known by their content, because versions that differ only in their decoding share trained weights.
    """
    runs = [run for run_id in run_ids for run in client.list_pipeline_runs(id=run_id).items]
    weights: set[tuple[str, str | None]] = set()
    for run in runs:
        for step, name in _WEIGHT_OUTPUTS.items():
            if step in run.steps:
                weights.update((name, artifact.content_hash) for artifact in run.steps[step].outputs.get(name, []))
    return weights


def _copies(client: Client, weights: set[tuple[str, str | None]]) -> Iterator[Any]:
    """Yields each of ZenML's model artifacts whose name and content hash are in `weights`."""
    artifact: Any
    for name in {name for name, _ in weights}:
        for artifact in depaginate(client.list_artifact_versions, artifact=name):
            if (name, artifact.content_hash) in weights and artifact.materializer.module == "materializers.model":
                yield artifact


def _forget(client: Client, artifact: Any) -> None:
    """Expires the cache entry of the step run that made the artifact, so that the step runs again."""
    if artifact.producer_step_run_id:
        client.update_step_run(artifact.producer_step_run_id, cache_expires_at=utc_now() - timedelta(seconds=1))
