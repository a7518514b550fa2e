"""Moves the `champion` alias: on the gate's verdict, by hand, or back."""

import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from pydantic import BaseModel

from gistline_core import migrations
from gistline_core.errors import InputError
from gistline_core.inference.manifest import Decoding
from gistline_core.promotion.tries import record_try
from gistline_core.promotion.verdict import ChampionIntact, NewModel, NotRolledBack, SameChampion, Verdict
from gistline_core.registry.client import Registry
from gistline_core.registry.history import champions, write_history
from gistline_core.registry.version import CHALLENGER, CHAMPION, TAG, Version

_ROLLBACK_TAG = f"{TAG}rolled_back."


class Rollback(BaseModel):
    """The record that a model was withdrawn, after which the gate never promotes it again.

    It is a tag on the registered name, and knows the model by content, so that it outlasts pruning the version.
    """

    version: int
    weights: str | None = None
    decoding: Decoding | None = None
    format_1_fingerprint: str | None = None
    """In place of the two before, for a version that has no record of them."""


def apply_verdict(registry: Registry, version: Version, verdict: Verdict) -> Verdict:
    """Makes the version the champion or the challenger, and returns the verdict with the registry's checks added.

    Those are made under the lock, since the registry may have changed while the run worked.
    """
    with registry.exclusive("promote", version.name) as confirm:
        version = registry.get(str(version))
        verdict = _with_registry_checks(registry, version, verdict.model_copy(update={"model": str(version)}))
        if verdict.first_failed(NewModel):
            return verdict
        if verdict.promoted:
            _crown(registry, version, "gate", confirm)
        else:
            registry.client.set_registered_model_alias(version.name, CHALLENGER, str(version.version))
        record_try(registry, version, verdict)
        _tag(registry, version, "reason", verdict.reason)
        return verdict


def _with_registry_checks(registry: Registry, version: Version, verdict: Verdict) -> Verdict:
    """The gate's verdict with the checks that only the registry can make."""
    champion = registry.champion(version.name)
    new = NewModel(passed=version.reason is None, is_champion=version == champion)
    # A new model is the champion already if an earlier run stopped between setting the alias and the tags.
    if not new.passed or new.is_champion:
        return verdict.model_copy(update={"checks": [new], "remarks": []})
    verdict = verdict.with_check(new)
    if verdict.promoted:
        verdict = verdict.with_check(NotRolledBack(passed=not _was_rolled_back(registry, version)))
    if champion and not verdict.champion:
        verdict = verdict.with_check(ChampionIntact(passed=not registry.damage(champion), champion=str(champion)))
    if verdict.promoted:
        in_use = str(champion) if champion else None
        verdict = verdict.with_check(SameChampion(passed=in_use == verdict.champion, champion=in_use))
    return verdict


def promote_by_hand(registry: Registry, reference: str, reason: str | None = None) -> Version:
    _check_length(reason)
    if "@" not in reference:
        raise InputError(f"Name the version to promote, such as {reference}@2. `models list` shows them.")
    with registry.exclusive("promote", registry.get(reference).name) as confirm:
        version = registry.get(reference)
        registry.folder(version)  # refuses one that is damaged
        if CHAMPION not in version.aliases:
            _crown(registry, version, "hand", confirm)
        _note(registry, version, "Promoted by hand", reason)
        return registry.get(reference)


def roll_back(registry: Registry, name: str, reason: str | None = None) -> tuple[Version, Version]:
    """Returns the champion that was withdrawn and the one that is back."""
    _check_length(reason)
    if "@" in name:
        raise InputError(f"Give the name alone, or use `models promote {name}` to choose a version.")
    with registry.exclusive("promote", registry.get(name).name) as confirm:
        withdrawn = registry.get(name)
        earlier = [version for version in champions(registry, name) if version != withdrawn]
        if not earlier:
            raise InputError(f"{withdrawn} has no earlier champion to go back to. Use `models promote {name}@N`.")
        registry.folder(earlier[-1])  # refuses one that is damaged
        confirm()
        _record_rollback(registry, withdrawn)
        registry.client.set_registered_model_alias(name, CHAMPION, str(earlier[-1].version))
        write_history(registry, name, earlier)
        _note(registry, withdrawn, "Rolled back", reason)
        return withdrawn, registry.get(name)


def _crown(registry: Registry, version: Version, by: str, confirm_lock: Callable[[], None]) -> None:
    history = champions(registry, version.name)
    confirm_lock()
    registry.client.set_registered_model_alias(version.name, CHAMPION, str(version.version))
    write_history(registry, version.name, [*history, version])
    _tag(registry, version, "promoted_by", by)
    if CHALLENGER in version.aliases:
        registry.client.delete_registered_model_alias(version.name, CHALLENGER)


def _check_length(reason: str | None) -> None:
    if len(reason or "") > 4000:
        raise InputError("MLflow keeps at most 4,000 characters of a reason. Shorten it.")


def _note(registry: Registry, version: Version, action: str, reason: str | None) -> None:
    if reason:
        _tag(registry, version, f"note.{datetime.now(UTC):%Y-%m-%d-%H%M%S-%f}", f"{action}: {reason}")


def _record_rollback(registry: Registry, version: Version) -> None:
    if version.manifest:
        rollback = Rollback(version=version.version, weights=version.weights, decoding=version.manifest.decoding)
    else:
        rollback = Rollback(version=version.version, format_1_fingerprint=version.fingerprint)
    document = migrations.ROLLBACK.stamp(rollback.model_dump(mode="json"))
    registry.client.set_registered_model_tag(version.name, _ROLLBACK_TAG + version.fingerprint, json.dumps(document))


def _rollbacks(registry: Registry, name: str) -> Iterator[Rollback]:
    """The record of each rollback of this name."""
    for key, value in registry.entry(name).tags.items():
        if key.startswith(_ROLLBACK_TAG):
            stored = {"version": value} if value.isdecimal() else json.loads(value)
            yield Rollback(
                **migrations.ROLLBACK.upgrade(stored, f"A rollback of {name}", key.removeprefix(_ROLLBACK_TAG))
            )


def _was_rolled_back(registry: Registry, version: Version) -> bool:
    """Whether a model with the same weights and the same decoding was ever withdrawn from this name."""
    rollbacks = list(_rollbacks(registry, version.name))
    fingerprints = {rollback.format_1_fingerprint for rollback in rollbacks if rollback.format_1_fingerprint}
    if not version.manifest:
        return version.fingerprint in fingerprints
    model = (version.weights, version.manifest.decoding)
    if any((rollback.weights, rollback.decoding) == model for rollback in rollbacks):
        return True
    if not fingerprints:
        return False
    return not fingerprints.isdisjoint(
        migrations.format_1_fingerprints(registry.folder(version), version.manifest.model_dump())
    )


def _tag(registry: Registry, version: Version, key: str, value: str) -> None:
    registry.client.set_model_version_tag(version.name, str(version.version), TAG + key, value)
