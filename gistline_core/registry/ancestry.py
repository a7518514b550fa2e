"""Follows a model back through the models that it was trained from."""

from contextlib import suppress
from pathlib import Path

from gistline_core.errors import InputError
from gistline_core.inference.manifest import Manifest
from gistline_core.models.folder import stored_manifest
from gistline_core.registry.client import Registry
from gistline_core.registry.version import TAG, is_version_name


def earlier_bases(registry: Registry, manifest: Manifest) -> list[str]:
    """The base of the model's base, that one's base and so on, as far back as they are known."""
    bases = [(manifest.base_model, manifest.base_revision)]
    # A folder may have been replaced by a model that was trained from it, and so lead to itself.
    while (base := base_of(registry, *bases[-1])) and base not in bases:
        bases.append(base)
    return [name for name, _ in bases[1:]]


def base_of(registry: Registry, model: str, revision: str) -> tuple[str, str] | None:
    """The name and revision of what a version or a folder was trained from. None if that is not known.

    A version is found by its MLflow run, which outlasts pruning.
    """
    if is_version_name(model):
        for run in registry.runs(model.partition("@")[0]):
            if run.data.tags.get(f"{TAG}fingerprint") == revision:
                return run.data.tags[f"{TAG}base_model"], run.data.tags[f"{TAG}base_revision"]
    elif Path(model).is_absolute():
        with suppress(InputError, OSError):  # the folder may be damaged by now, or be another user's
            if manifest := stored_manifest(Path(model)):
                return manifest.base_model, manifest.base_revision
    return None
