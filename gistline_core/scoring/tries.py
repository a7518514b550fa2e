"""Many tries against the same test rows would promote a lucky one, so each later try must show more."""

from collections.abc import Iterable

from gistline_core.data.source_hashes import source_key

_SKETCH_SIZE = 32


def level_for(level: float, tries: int) -> float:
    """The first loses nothing. The levels of the next nineteen add up to under half of it."""
    return level if tries == 1 else level / (8 * (tries - 1))


def sketch_of(sources: Iterable[str]) -> list[int]:
    """The smallest hashes of a set of rows, which tell how far it overlaps another."""
    return sorted({source_key(source) % 2**32 for source in sources})[:_SKETCH_SIZE]


def are_mostly_the_same(one: list[int], other: list[int]) -> bool:
    """Test rows grow between the firings of a schedule, and are no fresh evidence until they have doubled."""
    sample = sorted({*one, *other})[:_SKETCH_SIZE]
    return 2 * sum(key in one and key in other for key in sample) >= len(sample)
