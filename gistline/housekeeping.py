"""Changes to the registry that a person makes, carried through to ZenML's records and artifacts."""

import shutil
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from gistline.stack import connected, find_registry
from gistline_core.errors import InputError
from gistline_core.home import home
from gistline_core.registry.promotion import promote_by_hand, roll_back
from gistline_core.registry.pruning import delete_version, prunable
from gistline_core.registry.version import Version

if TYPE_CHECKING:
    from zenml.client import Client

_HOLD_WEIGHTS = {"train_model": "trained_weights", "package_model": "packaged_model"}


def promote(reference: str, stack: str | None) -> Version:
    if "@" not in reference:
        raise InputError(f"Name the version to promote, such as {reference}@2. `models list` shows them.")
    return _mirrored(promote_by_hand(find_registry(stack), reference), stack)


def rollback(name: str, stack: str | None) -> tuple[Version, Version]:
    if "@" in name:
        raise InputError(f"Give the name alone, or use `models promote {name}` to choose a version.")
    withdrawn, restored = roll_back(find_registry(stack), name)
    return withdrawn, _mirrored(restored, stack)


def prune(agreed: Callable[[list[str]], bool], stack: str | None) -> str | None:
    """Returns what to tell the person, or None if they did not agree."""
    from gistline_core.inference.engines.conversion import forget_engines
    from gistline_core.training.launch import discard, idle_workdirs

    registry = find_registry(stack)
    versions = [version for name in registry.names() for version in prunable(registry, name)]
    workdirs = idle_workdirs(home("checkpoints"))
    if not versions and not workdirs:
        return "There is nothing to prune."
    if not agreed([*map(str, versions), *(f"the checkpoints of an unfinished training, {path}" for path in workdirs)]):
        return None

    free = shutil.disk_usage(home()).free
    deleted = [version for version in versions if delete_version(registry, version)]
    kept = [version for name in registry.names() for version in registry.versions(name)]
    with connected(stack) as client:
        from steps.runtime.mirror import mirror_deletion

        for version in deleted:
            mirror_deletion(version)
        for name, content_hash in _weights_of(client, deleted) - _weights_of(client, kept):
            _delete_files(client, name, content_hash)
    for workdir in workdirs:
        discard(workdir)
    forget_engines()
    freed = max(0, shutil.disk_usage(home()).free - free)
    return (
        f"Deleted {', '.join(map(str, deleted)) or 'the checkpoints'}; this disk has {freed / 1e6:,.0f} MB more free."
    )


def _mirrored(champion: Version, stack: str | None) -> Version:
    with connected(stack):
        from steps.runtime.mirror import mirror_champion

        mirror_champion(champion)
    return champion


def _weights_of(client: "Client", versions: list[Version]) -> set[tuple[str, str | None]]:
    """By content: versions that differ only in their decoding share their trained weights."""
    runs = [run for version in versions for run in client.list_pipeline_runs(id=version.zenml_run_id).items]
    return {
        (name, artifact.content_hash)
        for run in runs
        for step, name in _HOLD_WEIGHTS.items()
        for artifact in run.steps[step].outputs.get(name, [])
    }


def _delete_files(client: "Client", name: str, content_hash: str | None) -> None:
    """The records stay, for the runs' history. The cache must forget them first: it never looks for the files."""
    from zenml.artifacts.utils import load_artifact_store
    from zenml.utils.pagination_utils import depaginate
    from zenml.utils.time_utils import utc_now

    artifact: Any
    for artifact in depaginate(client.list_artifact_versions, artifact=name):
        if artifact.content_hash == content_hash and artifact.materializer.module == "materializers.model":
            if artifact.producer_step_run_id:
                client.update_step_run(artifact.producer_step_run_id, cache_expires_at=utc_now() - timedelta(seconds=1))
            store = load_artifact_store(artifact.artifact_store_id, client.zen_store)
            if store.exists(artifact.uri):
                store.rmtree(artifact.uri)
