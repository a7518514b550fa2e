"""Keeps ZenML's model versions in step with MLflow's. MLflow is the authority, so this is best effort."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import UUID

from zenml.client import Client
from zenml.enums import ModelStages
from zenml.exceptions import EntityExistsError
from zenml.models import ModelVersionArtifactRequest

from gistline_core.messages import log
from gistline_core.registry.version import Version


def mirror_version(version: Version, artifact_ids: list[UUID]) -> None:
    """Creates ZenML's model version for an MLflow version, unless it exists, and links the artifacts to it."""
    client = Client()
    with _best_effort(version), suppress(EntityExistsError):
        with suppress(EntityExistsError):
            client.create_model(version.name)
        mirrored = client.create_model_version(version.name, name=_name(version))
        for artifact_id in artifact_ids:
            link = ModelVersionArtifactRequest(model_version=mirrored.id, artifact_version=artifact_id)
            client.zen_store.create_model_version_artifact_link(link)


def mirror_champion(version: Version) -> None:
    """Moves ZenML's model version for this MLflow version to the production stage."""
    with _best_effort(version):
        Client().update_model_version(version.name, _name(version), stage=ModelStages.PRODUCTION, force=True)


def mirror_deletion(version: Version) -> None:
    """Deletes ZenML's model version for this MLflow version, if there is one."""
    with _best_effort(version), suppress(KeyError):
        Client().delete_model_version(Client().get_model_version(version.name, _name(version)).id)


def _name(version: Version) -> str:
    """The name of ZenML's model version, such as `v3`. ZenML reserves plain numbers for its own count."""
    return f"v{version.version}"


@contextmanager
def _best_effort(version: Version) -> Iterator[None]:
    """Turns any error in the block into a warning that ZenML's record of the version was not updated."""
    try:
        yield
    except Exception as error:
        log.warning(
            f"ZenML's record of {version} was not updated ({error}). gistline goes by MLflow's, which is current."
        )
