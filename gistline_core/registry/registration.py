"""Adds a version to the registry, once."""

import json
from pathlib import Path

from mlflow.exceptions import MlflowException

from gistline_core.errors import GistlineError
from gistline_core.inference.manifest import FORMAT_VERSION
from gistline_core.messages import log
from gistline_core.models.integrity import checksums
from gistline_core.registry.client import Registry
from gistline_core.registry.tracking import tracked_run
from gistline_core.registry.version import TAG, Lineage, Version


def register(
    registry: Registry, name: str, folder: Path, lineage: Lineage, metrics: dict[str, float], run_name: str
) -> Version:
    """Returns the version that holds this model, which may be there already."""
    try:
        with registry.exclusive("register", name):
            same = [version for version in registry.versions(name) if version.fingerprint == lineage.fingerprint]
            if same and registry.damage(same[0]):
                _restore(registry, same[0], folder)
            return same[0] if same else _add(registry, name, folder, lineage, metrics, run_name)
    except (MlflowException, OSError) as error:
        raise GistlineError(
            f"Registering the model failed: {str(error).replace(registry.uri, registry.address)[:300]}\n"
            "The trained model is kept, and the same command tries again without retraining."
        ) from error


def _add(
    registry: Registry, name: str, folder: Path, lineage: Lineage, metrics: dict[str, float], run_name: str
) -> Version:
    """The version appears last, so a failure leaves none."""
    from gistline_core.registry.logged_model import logged_model

    tags = {TAG + key: value for key, value in lineage.model_dump().items()}
    with (
        tracked_run(registry, name, run_name, tags) as run_id,
        logged_model(registry, run_id, name, folder) as model_id,
    ):
        if not registry.has(name):
            registry.client.create_registered_model(name)
        facts = {"format_version": FORMAT_VERSION, "metrics": metrics, "checksums": checksums(folder)}
        tags |= {TAG + key: json.dumps(value) for key, value in facts.items()}
        created = registry.client.create_model_version(name, f"models:/{model_id}", run_id, tags, model_id=model_id)
    return registry.get(f"{name}@{created.version}")


def _restore(registry: Registry, version: Version, folder: Path) -> None:
    from gistline_core.registry.logged_model import store_files

    model_id = version.model_uri.removeprefix("models:/")
    store_files(registry, registry.client.get_logged_model(model_id), folder)
    log.info(f"The files of {version} are restored.")
