"""Counts the attempts to beat a champion.

Many attempts on the same test rows would promote a lucky model, so each later attempt needs stronger evidence.
"""

import json
from collections.abc import Iterable

from gistline_core.config import Parameters
from gistline_core.data.source_hashes import source_key
from gistline_core.files import hash_values
from gistline_core.promotion.verdict import Verdict
from gistline_core.registry.client import Registry
from gistline_core.registry.version import TAG, Version

_SKETCH_SIZE = 32
# Attempts are tags on the registered name, and not on its versions, so that pruning a version forgets no attempt.
_TRY_TAG = f"{TAG}try."
_HIDDEN = "mlflow."  # MLflow's pages leave out tags with this prefix, and would otherwise open on the sketches


def level_for(level: float, tries: int) -> float:
    """The significance level for the nth attempt against one champion (alpha spending).

    The first attempt gets the whole level, and the nth gets `level / (8 * (n - 1))`. The levels of attempts 2 to 20
    thus add up to less than half of `level`.
    """
    return level if tries == 1 else level / (8 * (tries - 1))


def sketch_of(sources: Iterable[str]) -> list[int]:
    """A MinHash sketch of a set of rows: the smallest hashes of their sources, sorted.

    Two sketches show how far their sets of rows overlap.
    """
    return sorted({source_key(source) % 2**32 for source in sources})[:_SKETCH_SIZE]


def are_mostly_the_same(sketch: list[int], other: list[int]) -> bool:
    """Whether two sets of rows share at least half of their union, as estimated from their sketches.

    Test rows grow between the firings of a schedule, and count as fresh evidence only once they have doubled.
    """
    union_sample = sorted({*sketch, *other})[:_SKETCH_SIZE]
    shared = sum(key in sketch and key in other for key in union_sample)
    return 2 * shared >= len(union_sample)


def count_tries(
    registry: Registry, name: str, champion: str | None, test_rows: list[int], fingerprint: str | None
) -> int:
    """Which attempt this is against this champion on about these test rows, counted from 1. `test_rows` is a sketch.

    The model with this `fingerprint` keeps the number of an earlier attempt of its own, and so the same level.
    """
    entry = registry.entry(name)
    tags = entry.tags if entry else {}
    other_models = set()
    for stored_key, value in tags.items():
        key = stored_key.removeprefix(_HIDDEN)
        if not key.startswith(_TRY_TAG):
            continue
        attempt = json.loads(value)
        if attempt["champion"] != champion or not are_mostly_the_same(attempt["rows"], test_rows):
            continue
        model = key.removeprefix(_TRY_TAG).partition(".")[0]
        if model != fingerprint:
            other_models.add(model)
        elif "number" in attempt:  # an attempt that was stored without its number counts as the latest
            return int(attempt["number"])
    return len(other_models) + 1


def models_tried(registry: Registry, fingerprint: str | None, parameters: Parameters) -> list[str | None]:
    """The fingerprints whose attempt a run repeats: its own model's, and that of a version to which it adds a guard."""
    if parameters.train.trains or parameters.fixed_decoding or not parameters.guard.is_set:
        return [fingerprint]
    return [fingerprint, registry.get(parameters.model.name).fingerprint]


def record_try(registry: Registry, version: Version, verdict: Verdict) -> None:
    """Tags the registered name with this version's attempt: its champion, its sketch of the rows, and its number."""
    number = count_tries(registry, version.name, verdict.champion, verdict.test_rows, version.fingerprint)
    attempt = {"champion": verdict.champion, "rows": verdict.test_rows}
    key = f"{_HIDDEN}{_TRY_TAG}{version.fingerprint}.{hash_values(attempt)[:8]}"
    registry.client.set_registered_model_tag(version.name, key, json.dumps(attempt | {"number": number}))
    _hide_earlier_tries(registry, version.name)


def _hide_earlier_tries(registry: Registry, name: str) -> None:
    """Moves the attempts that an earlier release stored to tags that MLflow's pages leave out."""
    entry = registry.entry(name)
    tags = entry.tags if entry else {}
    for key in [key for key in tags if key.startswith(_TRY_TAG)]:
        if _HIDDEN + key not in tags:
            registry.client.set_registered_model_tag(name, _HIDDEN + key, tags[key])
        registry.client.delete_registered_model_tag(name, key)
