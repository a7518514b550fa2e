"""Gives each row its split. The choice depends on the row alone, so it holds when the file changes."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gistline_core.config import SPLITS, DataSettings
from gistline_core.data.profile import Profile
from gistline_core.data.readers import Row
from gistline_core.data.rows import SCHEMA, Splits, row_writer
from gistline_core.data.source_hashes import source_key
from gistline_core.errors import InputError
from gistline_core.messages import progress_bar

HELD_OUT = ("validation", "test")
KEY_RANGE = 2**64
MIN_ROWS = 20
# With this many rows expected in a split, it comes out empty about once in 400 files.
SAFE_ROWS_A_SPLIT = 6
_WITH_PLACES = pa.schema([*SCHEMA, ("file", pa.string()), ("line", pa.int64())])


def split_rows(rows: Iterable[tuple[str, Row]], settings: DataSettings, profile: Profile, folder: Path) -> Splits:
    """Writes each row, with the place that it came from, to the split that it was given or that its hash gives."""
    missing = profile.hashed_splits

    def hashed(key: int) -> str:
        """Test takes the lowest keys and validation the highest, so neither share moves the other's rows."""
        if "test" in missing and key < settings.test_share * KEY_RANGE:
            return "test"
        return (
            "validation" if "validation" in missing and key >= (1 - settings.validation_share) * KEY_RANGE else "train"
        )

    splits = _write(((split, row._asdict() | {"key": source_key(row.source)}) for split, row in rows), hashed, folder)
    if (
        missing == ["validation"]
        and not len(splits["validation"])
        and len(keys := np.unique(splits["train"].keys())) > 1
    ):
        # Tiny training data may hold no validation key. With test given, lending one harms no score.
        profile.warnings.append("Validation is one source from the training data. Give more: data.validation.")
        again = ((split, row) for split in SPLITS for row in splits[split])
        splits = _write(again, lambda key: "validation" if key == int(keys[-1]) else "train", folder / "lent")
    if missing:
        _check_sizes(profile.files[0].name, {split: len(splits[split]) for split in SPLITS}, missing, settings)
    return splits


def _write(rows: Iterable[tuple[str, dict[str, Any]]], split_of: Callable[[int], str], folder: Path) -> Splits:
    folder.mkdir(exist_ok=True)
    with ExitStack() as stack, progress_bar("Reading") as bar:
        write = {split: stack.enter_context(row_writer(Splits(folder)[split], _WITH_PLACES)) for split in SPLITS}
        for given, row in rows:
            write[given if given in HELD_OUT else split_of(row["key"])](row)
            bar.update()
    return Splits(folder)


def _check_sizes(name: str, sizes: dict[str, int], missing: Sequence[str], settings: DataSettings) -> None:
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
