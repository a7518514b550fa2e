"""Deletes versions that are not needed, with their files. Their MLflow runs and reports stay."""

import shutil
from types import SimpleNamespace

from gistline_core.inference.engines.cache import forget_engines, model_key
from gistline_core.models.folder import checksums
from gistline_core.registry.client import MODEL_SUBFOLDER, Registry, download_folder, local_path
from gistline_core.registry.forgetting.ledger import all_forgotten, learners
from gistline_core.registry.history import champions
from gistline_core.registry.labels import giving_up_votes
from gistline_core.registry.version import CHALLENGER, Version
from gistline_core.registry.votes import VOTES_FILE, VoteStore


def prunable(registry: Registry, name: str) -> list[Version]:
    """The versions of a name that may be deleted, oldest first.

    Those are all but the champion, the champion before it, any with a user's own alias, any that the gate has not
    judged yet or that waits for a review, and any whose files are not its own alone. The champion before is not kept if
    it learnt a text that has been forgotten.
    """
    newest_first = dict.fromkeys(version.version for version in reversed(champions(registry, name)))
    kept = list(newest_first)[:2]
    if (forgotten := all_forgotten(registry)).row_keys:
        learnt = {version.version for version in learners(registry, registry.versions(name), forgotten)}
        kept = [number for number in kept if number not in learnt]
    unused = [
        version
        for version in registry.versions(name)
        if version.version not in kept and set(version.aliases) <= {CHALLENGER} and version.is_judged
    ]
    everything = [found for other in registry.names() for found in registry.mlflow_versions(other)] if unused else []
    return [version for version in unused if _owns_its_files(version, everything)]


def _owns_its_files(version: Version, mlflow_versions: list[SimpleNamespace]) -> bool:
    """Whether the version is no copy, and no other version of any name or tool leads to its files.

    MLflow keeps no model id with a version, so it is looked for in the version's location. A source that names only
    the MLflow run leads to that run's logged model too.
    """
    sharing = [
        found
        for found in mlflow_versions
        if version.model_id in found.storage_location or found.source.startswith(f"runs:/{version.mlflow_run_id}")
    ]
    return [found.source for found in sharing] == [version.model_uri]


def losing_votes(registry: Registry, versions: list[Version]) -> list[Version]:
    """Those of the versions whose votes are lost if all are deleted, since no twin stays to take them."""
    names = set(map(str, versions))
    with_votes = [version for version in versions if registry.has_file(version, VOTES_FILE)]
    return [version for version in with_votes if names.issuperset(map(str, VoteStore(registry, version).twins))]


def delete_versions(registry: Registry, versions: list[Version]) -> list[Version]:
    """Deletes those of the versions that are still prunable, with the engines that only they use, and returns them."""
    engine_keys = {str(version): engine_key(registry, version) for version in versions}  # while their files exist
    deleted = [version for version in versions if delete_version(registry, version)]
    needed = {engine_key(registry, version) for name in registry.names() for version in registry.versions(name)}
    forget_engines({engine_keys[str(version)] for version in deleted} - needed)
    return deleted


def delete_version(registry: Registry, version: Version) -> bool:
    """Deletes a version, its model files and its votes, and returns True. Returns False if it is no longer prunable."""
    with registry.exclusive("promote", version.name):
        if version.version not in [candidate.version for candidate in prunable(registry, version.name)]:
            return False
        location = registry.location(version)
        with giving_up_votes(registry, version):
            registry.client.delete_model_version(version.name, str(version.version))

    registry.client.delete_logged_model(version.model_id)
    registry.delete_files(location)
    shutil.rmtree(download_folder(version), ignore_errors=True)
    return True


def engine_key(registry: Registry, version: Version) -> str:
    """The key of a version's converted engines in the cache. Versions that differ only in their decoding share it."""
    if version.checksums:
        return model_key(version.checksums)
    # Nothing is downloaded for this, since a version whose files never came here has no engine either.
    root = local_path(registry.location(version)) or download_folder(version)
    return model_key(checksums(root / MODEL_SUBFOLDER))
