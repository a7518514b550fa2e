"""Frees the space of what is no longer needed: old versions, old runs' artifacts, and unfinished trainings."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gistline.launch.request import PIPELINES
from gistline.launch.stack import connected
from gistline_core.errors import plural
from gistline_core.files import clear_pool, disk_size, files_under
from gistline_core.home import home, stored, zenml_folder
from gistline_core.registry.client import Registry
from gistline_core.registry.pruning import delete_versions, losing_votes, prunable
from gistline_core.registry.version import Version
from gistline_core.training.run import discard as discard_training
from gistline_core.training.run import idle_workdirs

if TYPE_CHECKING:
    from zenml.client import Client


@dataclass(frozen=True)
class Unneeded:
    """What pruning deletes."""

    versions: list[Version]
    reviewed: list[Version]
    """Those of the versions with which people's votes are lost."""
    artifacts: list[Any]
    """ZenML's artifacts, of which only the files are deleted."""
    workdirs: list[Path]
    """The folders of unfinished trainings."""

    def descriptions(self) -> list[str]:
        """A phrase for each version and its votes, for the artifacts, and for each training. Empty for nothing."""
        phrases = [str(version) for version in self.versions]
        phrases += [f"people's votes on {version}" for version in self.reviewed]
        if runs := {artifact.producer_pipeline_run_id for artifact in self.artifacts}:
            phrases.append(f"the rows, tokens, predictions and weights of {plural(len(runs), 'old run')}")
        return phrases + [f"the checkpoints of an unfinished training, {path}" for path in self.workdirs]


@dataclass(frozen=True)
class Pruned:
    """What was deleted, and the bytes by which the store's folder has shrunk."""

    deleted: Unneeded
    freed_bytes: int


def prune(registry: Registry, stack: str | None, confirm: Callable[[Unneeded], bool]) -> Pruned | None:
    """Deletes what is not needed, if `confirm` agrees to it, and else returns None.

    Raises InputError while a run is under way.
    """
    with connected(stack) as client:
        from gistline.launch.killed_runs import idle_store

        with idle_store(client):
            versions = [version for name in registry.names() for version in prunable(registry, name)]
            reviewed, artifacts = losing_votes(registry, versions), _artifacts(client, registry, versions)
            unneeded = Unneeded(versions, reviewed, artifacts, idle_workdirs(home("checkpoints")))
        if not confirm(unneeded):  # runs must not have to wait for the answer
            return None

        with idle_store(client):
            size_before = disk_size(files_under(zenml_folder()))
            deleted = _delete(client, registry, unneeded)
            return Pruned(deleted, max(0, size_before - disk_size(files_under(zenml_folder()))))


def _artifacts(client: "Client", registry: Registry, without: list[Version]) -> list[Any]:
    """The artifacts that would not be needed without these versions."""
    from steps.runtime.unneeded_artifacts import unneeded_artifacts

    kept = [version for name in registry.names() for version in registry.versions(name) if version not in without]
    return unneeded_artifacts(client, registry, kept, PIPELINES)


def _delete(client: "Client", registry: Registry, confirmed: Unneeded) -> Unneeded:
    """Deletes those of the confirmed things that are still not needed, and returns them."""
    from steps.runtime.model_versions import mirror_deletion
    from steps.runtime.stored_artifacts import discard

    versions = delete_versions(registry, confirmed.versions)
    for version in versions:
        mirror_deletion(version)

    confirmed_ids = {artifact.id for artifact in confirmed.artifacts}
    artifacts = [artifact for artifact in _artifacts(client, registry, []) if artifact.id in confirmed_ids]
    for artifact in artifacts:
        discard(client, artifact)
    clear_pool(home("rows"))

    for workdir in confirmed.workdirs:
        discard_training(workdir)
    shutil.rmtree(stored("downloads"), ignore_errors=True)  # an earlier release kept its downloads in the store
    reviewed = [version for version in confirmed.reviewed if version in versions]
    return Unneeded(versions, reviewed, artifacts, confirmed.workdirs)
