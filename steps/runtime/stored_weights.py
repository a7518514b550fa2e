"""Checks ZenML's copies of the weights, and drops damaged ones from its cache."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from zenml import get_step_context
from zenml.client import Client
from zenml.utils.io_utils import is_remote
from zenml.utils.pagination_utils import depaginate

from gistline_core.errors import InputError
from gistline_core.models.folder import ModelFolder, fingerprint
from materializers.model import ModelMaterializer
from steps.runtime.context import input_hash
from steps.runtime.stored_artifacts import expire_cache

_WEIGHT_OUTPUTS = {"train_model": "trained_weights", "package_model": "packaged_model"}
"""The steps that store weights, each with the name of the output that holds them."""


def forget_damaged_weights(client: Client, run_ids: list[str]) -> None:
    """Drops from ZenML's cache each local copy of these runs' weights whose files do not match their hash."""
    for artifact in _copies(client, _weights_of(client, run_ids)):
        folder = Path(ModelMaterializer.location(artifact.uri))
        if not is_remote(artifact.uri) and fingerprint(folder) != artifact.content_hash:
            expire_cache(client, artifact)


def check_weights(model: ModelFolder, input_name: str) -> None:
    """Raises an `InputError` if the model's files do not match the hash of the step's input of this name.

    The damaged weights are first dropped from ZenML's cache, so that the next run makes them afresh.
    """
    if fingerprint(model.path) != input_hash(input_name):
        context = get_step_context()
        client = Client()
        expire_cache(client, context.inputs[input_name][0])
        forget_damaged_weights(client, [str(context.pipeline_run.id)])
        raise InputError(f"The stored weights in {model.path} are damaged.\nRun the same command to make them afresh.")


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
