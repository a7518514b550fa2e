"""Deletes versions that are not needed, with their files. Their MLflow runs and reports stay."""

import shutil

from gistline_core.home import home
from gistline_core.registry.client import Registry
from gistline_core.registry.history import champions
from gistline_core.registry.version import CHALLENGER, Version


def prunable(registry: Registry, name: str) -> list[Version]:
    """All but the champion, the one before it, any with an alias of the user's, and any awaiting its verdict."""
    last_two = list(dict.fromkeys(version.version for version in reversed(champions(registry, name))))[:2]
    return [
        version
        for version in registry.versions(name)
        if version.version not in last_two and set(version.aliases) <= {CHALLENGER} and version.reason is not None
    ]


def delete_version(registry: Registry, version: Version) -> bool:
    """False if the version has come into use since it was listed."""
    with registry.exclusive("promote", version.name):
        if version.version not in [one.version for one in prunable(registry, version.name)]:
            return False
        location = registry.location(version)
        registry.client.delete_model_version(version.name, str(version.version))
    registry.client.delete_logged_model(version.model_uri.removeprefix("models:/"))
    registry.delete_files(location)
    shutil.rmtree(home("downloads") / version.fingerprint, ignore_errors=True)
    return True
