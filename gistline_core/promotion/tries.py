"""Many tries against the same test rows would promote a lucky one, so each later try must show more."""

import json
from collections.abc import Iterable

from gistline_core.data.source_hashes import source_key
from gistline_core.promotion.verdict import Verdict
from gistline_core.registry.client import Registry
from gistline_core.registry.version import TAG, Version

_SKETCH_SIZE = 32
_TRY_TAG = f"{TAG}try."  # on the name, so that pruning forgets none


def level_for(level: float, tries: int) -> float:
    """The significance level for the nth attempt against one champion (alpha spending).

    The first attempt has the whole level. Those of the next nineteen add up to under half of it.
    """
    return level if tries == 1 else level / (8 * (tries - 1))


def sketch_of(sources: Iterable[str]) -> list[int]:
    """The smallest hashes of a set of rows, which tell how far it overlaps another."""
    return sorted({source_key(source) % 2**32 for source in sources})[:_SKETCH_SIZE]


def are_mostly_the_same(one: list[int], other: list[int]) -> bool:
    """Test rows grow between the firings of a schedule, and are no fresh evidence until they have doubled."""
    sample = sorted({*one, *other})[:_SKETCH_SIZE]
    return 2 * sum(key in one and key in other for key in sample) >= len(sample)


def count_tries(
    registry: Registry, name: str, champion: str | None, test_rows: list[int], fingerprint: str | None
) -> int:
    """This model's, and those of the others that were judged against this champion on about these rows."""
    tags = entry.tags if (entry := registry.entry(name)) else {}
    earlier = [
        json.loads(value)
        for key, value in tags.items()
        if key.startswith(_TRY_TAG) and key != f"{_TRY_TAG}{fingerprint}"
    ]
    return 1 + sum(one["champion"] == champion and are_mostly_the_same(one["rows"], test_rows) for one in earlier)


def record_try(registry: Registry, version: Version, verdict: Verdict) -> None:
    """Records that this version was judged against this champion on these rows."""
    attempt = json.dumps({"champion": verdict.champion, "rows": verdict.test_rows})
    registry.client.set_registered_model_tag(version.name, _TRY_TAG + version.fingerprint, attempt)
