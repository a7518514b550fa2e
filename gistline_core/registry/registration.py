"""Adds a model to the registry as a version, unless a version holds that model already."""

import json
from pathlib import Path

from mlflow.exceptions import MlflowException

from gistline_core import migrations
from gistline_core.config import T5Model
from gistline_core.errors import GistlineError
from gistline_core.messages import log
from gistline_core.models.folder import checksums, read_manifest, stored_manifest, weights_hash
from gistline_core.models.pins import is_model_folder, is_registry_reference
from gistline_core.registry.client import Registry
from gistline_core.registry.tracking import tracked_run
from gistline_core.registry.version import TAG, Lineage, Version


def register(
    registry: Registry, name: str, folder: Path, lineage: Lineage, metrics: dict[str, float], run_name: str
) -> Version:
    """Registers the model in this folder under a name, and returns its version.

    If a version holds the same model already, that version is returned, and its files are restored if damaged.
    """
    try:
        with registry.exclusive("register", name):
            version = _version_holding(folder, registry.versions(name))
            if version is None:
                return _add_version(registry, name, folder, lineage, metrics, run_name)
            # The code that a version in format 1 carries does not ask for its `data.preprocess`, and today's does.
            if registry.damage(version) or (version.manifest is None and read_manifest(folder).preprocess):
                _restore(registry, version, folder)
            return version
    except (MlflowException, OSError) as error:
        raise GistlineError(
            f"Registering the model failed: {str(error).replace(registry.uri, registry.address)[:300]}\n"
            "The trained model is kept, and the same command tries again without retraining."
        ) from error


def tuned_model(registry: Registry, model: str) -> str | None:
    """The model's name if gistline trained it, as a registered version or a folder. None for any other model."""
    if is_model_folder(model):
        return model if stored_manifest(Path(model).expanduser()) else None
    return model if model not in list(T5Model) and is_registry_reference(model, registry) else None


def _version_holding(folder: Path, versions: list[Version]) -> Version | None:
    """The version with the same weights as the model in this folder and an equal manifest, or None."""
    manifest = read_manifest(folder)
    candidates = [version for version in versions if version.data_fingerprint == manifest.data_fingerprint]
    if not candidates:  # spares reading the weights
        return None

    weights = weights_hash(checksums(folder))
    for version in candidates:
        if version.manifest == manifest and version.weights == weights:
            return version

    # A version in format 1 has no recorded manifest, so only its fingerprint identifies it.
    unrecorded = [version for version in candidates if version.manifest is None]
    fingerprints = migrations.format_1_fingerprints(folder, manifest.model_dump()) if unrecorded else []
    return next((version for version in unrecorded if version.fingerprint in fingerprints), None)


def _content_tags(folder: Path) -> dict[str, str]:
    """The tags that say what a version's folder holds: the checksum of each file, and the manifest."""
    facts = {"checksums": checksums(folder), "manifest": read_manifest(folder).model_dump(mode="json")}
    return {TAG + key: json.dumps(value) for key, value in migrations.VERSION_TAGS.stamp(facts).items()}


def _add_version(
    registry: Registry, name: str, folder: Path, lineage: Lineage, metrics: dict[str, float], run_name: str
) -> Version:
    """Stores the folder in a new MLflow run, and returns the new version.

    The version is created last, so that a failure leaves none behind.
    """
    from gistline_core.registry.logged_model import logged_model

    tags = {TAG + key: value for key, value in lineage.model_dump().items()}
    with (
        tracked_run(registry, name, run_name, tags) as run_id,
        logged_model(registry, run_id, name, folder) as model_id,
    ):
        if not registry.has(name):
            registry.client.create_registered_model(name)
        tags |= _content_tags(folder) | {f"{TAG}metrics": json.dumps(metrics)}
        created = registry.client.create_model_version(name, f"models:/{model_id}", run_id, tags, model_id=model_id)
    return registry.get(f"{name}@{created.version}")


def _restore(registry: Registry, version: Version, folder: Path) -> None:
    """Rewrites a damaged version's files and content tags from a folder that holds the same model."""
    from gistline_core.registry.logged_model import store_files

    store_files(registry, registry.client.get_logged_model(version.model_id), folder)

    # The same model's files may be in a newer format, so the tags are rewritten too.
    # The format's own tag is written last, so that the tags can be read at every moment.
    for key, value in reversed(_content_tags(folder).items()):
        registry.client.set_model_version_tag(version.name, str(version.version), key, value)
    log.info(f"The files of {version} are restored.")
