"""Moves the `champion` alias: on the gate's verdict, by hand, or back."""

import json
from collections.abc import Callable
from datetime import UTC, datetime

from gistline_core.errors import InputError
from gistline_core.registry.client import Registry
from gistline_core.registry.version import CHALLENGER, CHAMPION, TAG, Version
from gistline_core.scoring.gate import Verdict
from gistline_core.scoring.tries import are_mostly_the_same

_HISTORY = f"{TAG}champions"
_HISTORY_LENGTH = 200
_TRY = f"{TAG}try."  # on the name, so that pruning forgets none


def apply_verdict(registry: Registry, version: Version, verdict: Verdict) -> Verdict:
    """Records the verdict, unless things have changed."""
    with registry.exclusive("promote", version.name) as confirm:
        version, champion = registry.get(str(version)), registry.champion(version.name)
        if version.reason is not None:
            standing = "the champion" if CHAMPION in version.aliases else "not the champion"
            reason = f"This model is registered already, as {version} ({standing})."
            return Verdict(promoted=False, reason=reason, champion=verdict.champion)
        if version == champion:  # an earlier run stopped between the alias and the tags
            verdict = verdict.model_copy(update={"promoted": True, "reason": "It is the champion."})
        elif verdict.promoted and _rollback_tag(version) in registry.entry(version.name).tags:
            verdict = verdict.refused("This model was rolled back before, so it can only be promoted by hand.")
        elif champion and not verdict.champion and registry.damage(champion):
            verdict = verdict.refused(f"The champion {champion} is damaged, so the two could not be compared.")
        elif verdict.promoted and (str(champion) if champion else None) != verdict.champion:
            verdict = verdict.refused(
                f"The champion changed to {champion} during this run, and the two have not been compared."
            )
        if verdict.promoted:
            _crown(registry, version, "gate", confirm)
        else:
            registry.client.set_registered_model_alias(version.name, CHALLENGER, str(version.version))
        attempt = json.dumps({"champion": verdict.champion, "rows": verdict.test_rows})
        registry.client.set_registered_model_tag(version.name, _TRY + version.fingerprint, attempt)
        _tag(registry, version, "reason", verdict.reason)
        return verdict


def count_tries(
    registry: Registry, name: str, champion: str | None, test_rows: list[int], fingerprint: str | None
) -> int:
    """This model's, and those of the others that were judged against this champion on about these rows."""
    tags = entry.tags if (entry := registry.entry(name)) else {}
    earlier = [
        json.loads(value) for key, value in tags.items() if key.startswith(_TRY) and key != f"{_TRY}{fingerprint}"
    ]
    return 1 + sum(one["champion"] == champion and are_mostly_the_same(one["rows"], test_rows) for one in earlier)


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
        registry.client.set_registered_model_tag(name, _rollback_tag(withdrawn), str(withdrawn.version))
        registry.client.set_registered_model_alias(name, CHAMPION, str(earlier[-1].version))
        _write_history(registry, name, earlier)
        _note(registry, withdrawn, "Rolled back", reason)
        return withdrawn, registry.get(name)


def champions(registry: Registry, name: str) -> list[Version]:
    """Each champion in turn, ending with today's, also if its alias was set in MLflow itself."""
    versions = {version.version: version for version in registry.versions(name)}
    numbers = json.loads(registry.entry(name).tags.get(_HISTORY, "[]")) if versions else []
    history = [versions[number] for number in numbers if number in versions]
    today = [version for version in versions.values() if CHAMPION in version.aliases]
    return history if history[-1:] == today else history + today


def _crown(registry: Registry, version: Version, by: str, confirm_lock: Callable[[], None]) -> None:
    history = champions(registry, version.name)
    confirm_lock()
    registry.client.set_registered_model_alias(version.name, CHAMPION, str(version.version))
    _write_history(registry, version.name, [*history, version])
    _tag(registry, version, "promoted_by", by)
    if CHALLENGER in version.aliases:
        registry.client.delete_registered_model_alias(version.name, CHALLENGER)


def _write_history(registry: Registry, name: str, history: list[Version]) -> None:
    numbers = [version.version for version in history[-_HISTORY_LENGTH:]]
    registry.client.set_registered_model_tag(name, _HISTORY, json.dumps(numbers))


def _check_length(reason: str | None) -> None:
    if len(reason or "") > 4000:
        raise InputError("MLflow keeps at most 4,000 characters of a reason. Shorten it.")


def _note(registry: Registry, version: Version, action: str, reason: str | None) -> None:
    if reason:
        _tag(registry, version, f"note.{datetime.now(UTC):%Y-%m-%d-%H%M%S-%f}", f"{action}: {reason}")


def _rollback_tag(version: Version) -> str:
    """On the name, and by content, so that it outlasts pruning the version."""
    return f"{TAG}rolled_back.{version.fingerprint}"


def _tag(registry: Registry, version: Version, key: str, value: str) -> None:
    registry.client.set_model_version_tag(version.name, str(version.version), TAG + key, value)
