"""The gate's checks on guards: a candidate must keep the champion's protection, and may differ only in its guard."""

from gistline_core.config import Parameters
from gistline_core.inference.manifest import Guard
from gistline_core.promotion.verdict import KeepsGuard, NewGuard, Verdict
from gistline_core.registry.client import Registry
from gistline_core.registry.history import champions
from gistline_core.registry.version import Version
from gistline_core.registry.votes import VoteStore


def verdict_on_new_guard(
    registry: Registry, version: Version, verdict: Verdict, parameters: Parameters
) -> Verdict | None:
    """The verdict in place of the gate's, if the run asked for a guard and its model writes what the champion does.

    Their scores tie, and so say nothing. None for any other model.
    """
    if not (parameters.guard.is_set and verdict.champion):
        return None
    champion = registry.get(verdict.champion)
    if version.guard == champion.guard or not VoteStore(registry, version).is_twin(champion):
        return None

    # A run that trains may be a schedule's, whose settings are older than the champion's guard.
    was_champion = version.version in [earlier.version for earlier in champions(registry, version.name)]
    if parameters.train.trains and (was_champion or protects_less(version.guard, champion.guard)):
        return None

    threshold = version.guard.threshold if version.guard else None
    check = NewGuard(passed=True, threshold=threshold, max_error=_max_error(version.guard))
    return Verdict(rival=verdict.rival, checks=[check], test_rows=verdict.test_rows)


def with_guard_check(registry: Registry, version: Version, verdict: Verdict) -> Verdict:
    """The verdict with the `KeepsGuard` check, if it would otherwise replace a champion whose guard withholds."""
    theirs = registry.get(verdict.champion).guard if verdict.champion and verdict.may_promote else None
    if not (theirs and _protects(theirs)):
        return verdict
    passed = not protects_less(version.guard, theirs)
    return verdict.with_check(KeepsGuard(passed=passed, threshold=theirs.threshold, max_error=_max_error(theirs)))


def protects_less(ours: Guard | None, theirs: Guard | None) -> bool:
    """Whether our guard promises less than theirs, or withholds nothing where theirs does.

    Thresholds are not compared, since each suits only its own weights and judge.
    """
    if promised := _max_error(theirs):
        return (_max_error(ours) or 1) > promised
    return _protects(theirs) and not _protects(ours)


def _protects(guard: Guard | None) -> bool:
    """Whether the guard can withhold an answer, or promises that it need not."""
    return guard is not None and (guard.threshold > 0 or guard.promise is not None)


def _max_error(guard: Guard | None) -> float | None:
    return guard.promise.max_error if guard and guard.promise else None
