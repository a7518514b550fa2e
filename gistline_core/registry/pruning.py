"""Deletes versions that are not needed, with their files. Their MLflow runs and reports stay."""

import shutil

from gistline_core.home import home
from gistline_core.inference.engines.cache import model_key
from gistline_core.models.folder import checksums
from gistline_core.registry.client import MODEL_SUBFOLDER, Registry, local_path
from gistline_core.registry.history import champions
from gistline_core.registry.version import CHALLENGER, Version


def prunable(registry: Registry, name: str) -> list[Version]:
    """The versions of a name that may be deleted, oldest first.

    Those are all but the champion, the champion before it, any with a user's own alias, and any that the gate has not
    judged yet.
    """
    newest_first = dict.fromkeys(version.version for version in reversed(champions(registry, name)))
    last_two = list(newest_first)[:2]
    return [
        version
        for version in registry.versions(name)
        if version.version not in last_two and set(version.aliases) <= {CHALLENGER} and version.reason is not None
    ]


def delete_version(registry: Registry, version: Version) -> bool:
    """Deletes a version and its model files, and returns True. Returns False instead if it is no longer prunable."""
    with registry.exclusive("promote", version.name):
        if version.version not in [candidate.version for candidate in prunable(registry, version.name)]:
            return False
        location = registry.location(version)
        registry.client.delete_model_version(version.name, str(version.version))

    registry.client.delete_logged_model(version.model_id)
    registry.delete_files(location)
    shutil.rmtree(home("downloads") / version.fingerprint, ignore_errors=True)
    return True


def engine_key(registry: Registry, version: Version) -> str:
    """The key of a version's converted engines in the cache. Versions that differ only in their decoding share it."""
    if version.checksums:
        return model_key(version.checksums)
    # Nothing is downloaded for this, since a version whose files never came here has no engine either.
    root = local_path(registry.location(version)) or home("downloads") / version.fingerprint
    return model_key(checksums(root / MODEL_SUBFOLDER))
