"""The descriptions with which MLflow's pages for a model and for a version open."""

from gistline_core.registry.client import Registry
from gistline_core.registry.version import Version

_SIGNATURE = "_gistline keeps this description up to date, unless you delete this line._"


def describe(registry: Registry, version: Version, markdown: str) -> None:
    """Gives a version this description, and its name too if it is the champion, or the latest where there is none.

    A description that a user wrote is left alone.
    """
    client, name, number = registry.client, version.name, str(version.version)
    text = f"{markdown}\n{_SIGNATURE}"
    if _is_outdated(client.get_model_version(name, number).description, text):
        client.update_model_version(name, number, text)

    foremost = registry.champion(name) or registry.versions(name)[-1]
    if foremost.version == version.version and _is_outdated(client.get_registered_model(name).description, text):
        client.update_registered_model(name, text)


def _is_outdated(description: str | None, text: str) -> bool:
    """Whether a description is missing, or is gistline's own and differs from the text."""
    return not description or (description.endswith(_SIGNATURE) and description != text)
