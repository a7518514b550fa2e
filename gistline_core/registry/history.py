"""The order in which a name's versions have been its champion."""

import json

from gistline_core.registry.client import Registry
from gistline_core.registry.version import CHAMPION, TAG, Version

_HISTORY_TAG = f"{TAG}champions"
_HISTORY_LENGTH = 200


def champions(registry: Registry, name: str) -> list[Version]:
    """The versions that have been this name's champion, oldest first and without deleted ones.

    The list ends with the current champion, even if its alias was set directly in MLflow.
    """
    versions = {version.version: version for version in registry.versions(name)}
    numbers = json.loads(registry.entry(name).tags.get(_HISTORY_TAG, "[]")) if versions else []
    history = [versions[number] for number in numbers if number in versions]
    current = [version for version in versions.values() if CHAMPION in version.aliases]
    return history if history[-1:] == current else history + current


def write_history(registry: Registry, name: str, history: list[Version]) -> None:
    """Stores the version numbers of the latest champions, oldest first, as a tag on the registered name."""
    numbers = [version.version for version in history[-_HISTORY_LENGTH:]]
    registry.client.set_registered_model_tag(name, _HISTORY_TAG, json.dumps(numbers))
