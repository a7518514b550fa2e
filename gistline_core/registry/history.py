"""The order in which a name's versions have been its champion."""

import json

from gistline_core.registry.client import Registry
from gistline_core.registry.version import CHAMPION, TAG, Version

_HISTORY = f"{TAG}champions"
_HISTORY_LENGTH = 200


def champions(registry: Registry, name: str) -> list[Version]:
    """Each champion in turn, ending with today's, also if its alias was set in MLflow itself."""
    versions = {version.version: version for version in registry.versions(name)}
    numbers = json.loads(registry.entry(name).tags.get(_HISTORY, "[]")) if versions else []
    history = [versions[number] for number in numbers if number in versions]
    today = [version for version in versions.values() if CHAMPION in version.aliases]
    return history if history[-1:] == today else history + today


def write_history(registry: Registry, name: str, history: list[Version]) -> None:
    numbers = [version.version for version in history[-_HISTORY_LENGTH:]]
    registry.client.set_registered_model_tag(name, _HISTORY, json.dumps(numbers))
