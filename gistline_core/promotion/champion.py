"""Moves the `champion` alias: on the gate's verdict, by hand, or back."""

import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from pydantic import BaseModel

from gistline_core import migrations
from gistline_core.errors import InputError
from gistline_core.inference.manifest import Decoding
from gistline_core.messages import log
from gistline_core.promotion.guards import protects_less
from gistline_core.promotion.required_review import with_votes
from gistline_core.promotion.standing import (
    end_waits_for_new_champion,
    end_waits_for_newer_candidate,
    record_reason,
    record_verdict,
    set_tag,
    waiting_verdict,
)
from gistline_core.promotion.tries import record_try
from gistline_core.promotion.verdict import (
    ChampionIntact,
    NewGuard,
    NewModel,
    NotReplacedByHand,
    NotRolledBack,
    SameChampion,
    Verdict,
)
from gistline_core.registry.client import Registry
from gistline_core.registry.forgetting.ledger import all_forgotten, learners
from gistline_core.registry.history import champions, write_history
from gistline_core.registry.version import CHALLENGER, CHAMPION, TAG, TAG_DATE, Version

_ROLLBACK_TAG = f"{TAG}rolled_back."
_MAX_REASON_CHARACTERS = 4000
_REGISTRY_CHECKS = (NewModel, NotRolledBack, NotReplacedByHand, ChampionIntact, SameChampion)


class Rollback(BaseModel):
    """The record that a model was withdrawn, after which the gate never promotes it again.

    It is a tag on the registered name, and identifies the model by content, so that it outlasts a pruned version.
    """

    version: int
    weights: str | None = None
    decoding: Decoding | None = None
    format_1_fingerprint: str | None = None
    """Identifies a version that has no record of its weights and its decoding."""


def apply_verdict(registry: Registry, version: Version, verdict: Verdict) -> Verdict:
    """Makes the version the champion or the challenger, and returns the verdict with the registry's checks added.

    A version may be judged any number of times. Nothing changes if it is the champion already, if it is refused for
    the same reason as last time, or if it still waits for votes. The registry's checks are made under the lock, since
    the registry may have changed while the run worked.
    """
    with registry.exclusive("promote", version.name) as confirm_lock:
        return _apply(registry, registry.get(str(version)), verdict, confirm_lock)


def apply_votes(registry: Registry, name: str) -> list[Verdict]:
    """Completes the verdict on each waiting version of a name whose votes are all in, and returns those verdicts.

    Each is returned once, to whichever caller gets the lock first.
    """
    decided = []
    for found in reversed(registry.versions(name)):
        if not found.waiting:
            continue
        with registry.exclusive("promote", name) as confirm_lock:
            version = registry.get(str(found))
            if (verdict := waiting_verdict(version)) and _is_fit_for_use(registry, version):
                verdict.date = datetime.now(UTC)
                decided.append(_apply(registry, version, verdict.without(*_REGISTRY_CHECKS), confirm_lock))
    return [verdict for verdict in decided if not verdict.waits]


def is_news(verdict: Verdict, version: Version) -> bool:
    """Whether a final verdict changes the version's aliases or tags. `version` was read before the verdict applied."""
    if verdict.first_failed(NewModel):
        return False
    if verdict.waits:  # other scores are no news, since a new report would replace the rows that people are judging
        return not version.waiting or version.waiting.champion != verdict.champion
    return verdict.promoted or verdict.reason != version.reason or version.waiting is not None


def _apply(registry: Registry, version: Version, verdict: Verdict, confirm_lock: Callable[[], None]) -> Verdict:
    """Does the work of `apply_verdict`, for a caller that holds the lock and has read the version since."""
    verdict = _with_registry_checks(registry, version, verdict.model_copy(update={"model": str(version)}))
    if not verdict.first(NewGuard):  # the champion's own outputs are no attempt to beat it, and need no review
        if CHAMPION not in version.aliases:
            verdict = with_votes(registry, version, verdict)
        if not verdict.first_failed(NewModel):
            record_try(registry, version, verdict)
    if not is_news(verdict, version):
        return verdict

    if verdict.promoted:
        _make_champion(registry, version, "gate", confirm_lock)
    else:
        registry.client.set_registered_model_alias(version.name, CHALLENGER, str(version.version))
    record_verdict(registry, version, verdict)

    if verdict.promoted:
        end_waits_for_new_champion(registry, version)
    elif verdict.waits:
        end_waits_for_newer_candidate(registry, version)
    return verdict


def _is_fit_for_use(registry: Registry, version: Version) -> bool:
    """Whether a waiting version is intact and has learnt no forgotten text. If it has, this also ends its wait."""
    if damage := registry.damage(version, thorough=False):
        log.warning(f"{version} is damaged: {damage}. Repeat its run, which restores it and counts the votes.")
        return False
    if (forgotten := all_forgotten(registry)).row_keys and learners(registry, [version], forgotten):
        record_reason(registry, version, "It waits no longer, since it learnt a text that has been forgotten.")
        return False
    return True


def _with_registry_checks(registry: Registry, version: Version, verdict: Verdict) -> Verdict:
    """The gate's verdict with the checks that only the registry can make."""
    champion = registry.champion(version.name)
    if version == champion:
        # It has no verdict yet if an earlier run stopped between setting the alias and the tags.
        new = NewModel(passed=not version.is_judged, is_champion=True)
        return verdict.model_copy(update={"checks": [new]})
    verdict = verdict.with_check(NewModel(passed=True, is_champion=False))
    if verdict.may_promote:
        # A rollback from one guard to another withdraws that guard, and not the weights, which are still in use.
        is_withdrawn = _is_withdrawn_version if verdict.first(NewGuard) else _was_rolled_back
        verdict = verdict.with_check(NotRolledBack(passed=not is_withdrawn(registry, version)))
    if verdict.may_promote and champion and champion.promoted_by != "gate":
        was_champion = version in champions(registry, version.name)
        verdict = verdict.with_check(NotReplacedByHand(passed=not was_champion, champion=str(champion)))
    if champion and not verdict.champion:
        verdict = verdict.with_check(ChampionIntact(passed=not registry.damage(champion), champion=str(champion)))
    if verdict.may_promote:
        in_use = str(champion) if champion else None
        verdict = verdict.with_check(SameChampion(passed=in_use == verdict.champion, champion=in_use))
    return verdict


def promote_by_hand(registry: Registry, reference: str, reason: str | None = None) -> Version:
    """Makes the version `NAME@N` the champion without asking the gate, notes any reason, and returns the version."""
    _check_reason_length(reason)
    if "@" not in reference:
        raise InputError(f"Name the version to promote, such as {reference}@2. `models list` shows them.")
    with registry.exclusive("promote", registry.get(reference).name) as confirm_lock:
        version = registry.get(reference)
        registry.folder(version)  # raises if the version's files are damaged
        if CHAMPION not in version.aliases:
            _warn_of_less_protection(registry.champion(version.name), version)
            _make_champion(registry, version, "hand", confirm_lock)
        end_waits_for_new_champion(registry, version)
        _add_note(registry, version, "Promoted by hand", reason)
        return registry.get(str(version))  # an alias such as `challenger` has gone with the promotion


def roll_back(registry: Registry, name: str, reason: str | None = None) -> tuple[Version, Version]:
    """Makes the previous champion the champion again, and returns the withdrawn version and the restored one."""
    _check_reason_length(reason)
    if "@" in name:
        raise InputError(f"Give the name without a version number, or use `models promote {name}` to choose a version.")
    with registry.exclusive("promote", registry.get(name).name) as confirm_lock:
        withdrawn = registry.get(name)
        earlier = [version for version in champions(registry, name) if version != withdrawn]
        if not earlier:
            raise InputError(f"{withdrawn} has no earlier champion to go back to. Use `models promote {name}@N`.")
        restored = earlier[-1]
        registry.folder(restored)  # raises if the version's files are damaged

        confirm_lock()
        _record_rollback(registry, withdrawn)
        registry.client.set_registered_model_alias(name, CHAMPION, str(restored.version))
        write_history(registry, name, earlier)
        end_waits_for_new_champion(registry, restored)
        _warn_of_less_protection(withdrawn, restored)
        _add_note(registry, withdrawn, "Rolled back", reason)
        return withdrawn, registry.get(name)


def _make_champion(registry: Registry, version: Version, promoted_by: str, confirm_lock: Callable[[], None]) -> None:
    """Gives the version the `champion` alias, appends it to the history, and takes away its `challenger` alias.

    `promoted_by` is `gate` or `hand`. `confirm_lock` is called before the first write, and raises if the lock was lost.
    """
    history = champions(registry, version.name)
    confirm_lock()
    registry.client.set_registered_model_alias(version.name, CHAMPION, str(version.version))
    write_history(registry, version.name, [*history, version])
    set_tag(registry, version, "promoted_by", promoted_by)
    if CHALLENGER in version.aliases:
        registry.client.delete_registered_model_alias(version.name, CHALLENGER)


def _warn_of_less_protection(old: Version | None, new: Version) -> None:
    """Logs a warning if a champion that a person chose keeps fewer wrong answers from readers than the one before."""
    if old and old.guard and protects_less(new.guard, old.guard):
        lack = "promised error rate" if new.guard and old.guard.promise else "guard"
        log.warning(f"{new} lacks the {lack} of {old}, so more wrong answers may reach readers.")


def _check_reason_length(reason: str | None) -> None:
    """Refuses a reason that is too long for an MLflow tag."""
    if reason and len(reason) > _MAX_REASON_CHARACTERS:
        raise InputError(f"MLflow keeps at most {_MAX_REASON_CHARACTERS:,} characters of a reason. Shorten it.")


def _add_note(registry: Registry, version: Version, action: str, reason: str | None) -> None:
    """Tags the version with a dated note of the action and its reason. Does nothing without a reason."""
    if reason:
        set_tag(registry, version, f"note.{datetime.now(UTC):{TAG_DATE}}", f"{action}: {reason}")


def _record_rollback(registry: Registry, version: Version) -> None:
    """Tags the registered name with a `Rollback` record for this version."""
    if version.manifest:
        rollback = Rollback(version=version.version, weights=version.weights, decoding=version.manifest.decoding)
    else:
        rollback = Rollback(version=version.version, format_1_fingerprint=version.fingerprint)
    document = migrations.ROLLBACK.stamp(rollback.model_dump(mode="json"))
    registry.client.set_registered_model_tag(version.name, _ROLLBACK_TAG + version.fingerprint, json.dumps(document))


def _rollbacks(registry: Registry, name: str) -> Iterator[Rollback]:
    """Yields the record of each rollback of this name."""
    for key, value in registry.entry(name).tags.items():
        if key.startswith(_ROLLBACK_TAG):
            fingerprint = key.removeprefix(_ROLLBACK_TAG)
            stored = {"version": value} if value.isdecimal() else json.loads(value)  # format 1 is a bare number
            yield Rollback(**migrations.ROLLBACK.upgrade(stored, f"A rollback of {name}", fingerprint))


def _is_withdrawn_version(registry: Registry, version: Version) -> bool:
    """Whether this very model, with its guard, was ever withdrawn from this name."""
    return _ROLLBACK_TAG + version.fingerprint in registry.entry(version.name).tags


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
