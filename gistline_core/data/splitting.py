"""Gives each row its split. The choice depends on the row alone, so it holds when the file changes."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gistline_core.config.data import DataSettings
from gistline_core.errors import InputError

KEY_RANGE = 2**64
MIN_ROWS = 20
# With this many rows expected in a split, it comes out empty about once in 400 files.
SAFE_ROWS_A_SPLIT = 6


def hashed_split(key: int, missing: Sequence[str], settings: DataSettings) -> str:
    """Test takes the lowest keys and validation the highest, so neither share moves the other's rows."""
    if "test" in missing and key < settings.test_share * KEY_RANGE:
        return "test"
    if "validation" in missing and key >= (1 - settings.validation_share) * KEY_RANGE:
        return "validation"
    return "train"


def check_sizes(name: str, sizes: dict[str, int], missing: Sequence[str], settings: DataSettings) -> None:
    total = sum(sizes[split] for split in ("train", *missing))
    empty = [split for split, size in sizes.items() if not size]
    if empty or (len(missing) > 1 and total < MIN_ROWS):
        needed = math.ceil(SAFE_ROWS_A_SPLIT / min(settings.validation_share, settings.test_share))
        outcome = f": {' and '.join(empty)} would be empty" if empty else ""
        flags = " ".join(f"--set data.{split}=FILE" for split in missing)
        raise InputError(
            f"{name} has {total:,} usable row{'s' * (total != 1)}, too few to split{outcome}.\n"
            f"Splitting needs about {max(needed, 2 * total if total >= needed else 0):,} rows with different "
            f"sources. Add rows, or give the splits by hand: {flags}."
        )


def capped(keys: NDArray[np.uint64], usable: NDArray[np.bool_], cap: int | None) -> NDArray[np.bool_]:
    """At most `cap` of the usable rows: a sample that does not depend on their order."""
    rows = np.flatnonzero(usable)
    kept = np.zeros_like(usable)
    # The high bytes of a key choose its split, so the low bytes choose the sample.
    kept[rows[np.argsort(keys[rows].byteswap(), kind="stable")[:cap]]] = True
    return kept
