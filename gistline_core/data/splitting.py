"""Gives each row its split. The choice depends on the row alone, so it holds when the file changes."""

import json
import math
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gistline_core.config import SPLITS, DataSettings
from gistline_core.data.corrections import CORRECTED
from gistline_core.data.profile import Profile
from gistline_core.data.readers import Row
from gistline_core.data.readers.record import jsonable
from gistline_core.data.rows import WITH_COLUMNS, Splits, row_writer
from gistline_core.data.source_hashes import source_key
from gistline_core.errors import InputError
from gistline_core.messages import progress_bar

HELD_OUT = ("validation", "test")
KEY_RANGE = 2**64
MIN_ROWS = 20
# With this many rows expected in a split, it comes out empty about once in 400 files.
SAFE_ROWS_A_SPLIT = 6
_WITH_PLACES = pa.schema([*WITH_COLUMNS, ("file", pa.string()), ("line", pa.int64())])


def split_rows(rows: Iterable[tuple[str, Row]], settings: DataSettings, profile: Profile, folder: Path) -> Splits:
    """Writes each row, with the place that it came from, to the split that it was given or that its hash gives."""
    missing = profile.hashed_splits

    def placed(given: str, row: Row) -> tuple[str, dict[str, Any]]:
        key = source_key(row.source)
        split = given if given in HELD_OUT else _hashed(key, HELD_OUT if given == CORRECTED else missing, settings)
        columns = None if split == "train" else json.dumps(jsonable(_without_targets(row)))
        return split, row._asdict() | {"key": key, "columns": columns}

    splits = _write(starmap(placed, rows), folder)
    if (
        missing == ["validation"]
        and not len(splits["validation"])
        and len(keys := np.unique(splits["train"].keys())) > 1
    ):
        # Tiny training data may hold no validation key. With test given, lending one harms no score.
        profile.warnings.append("Validation is one source from the training data. Give more: data.validation.")
        again = (
            ("validation" if row["key"] == int(keys[-1]) and split == "train" else split, row)
            for split in SPLITS
            for row in splits[split]
        )
        splits = _write(again, folder / "lent")
    if missing:
        _check_sizes(profile.files[0].name, splits, missing, settings)
    return splits


def _hashed(key: int, open_splits: Sequence[str], settings: DataSettings) -> str:
    """Test takes the lowest keys and validation the highest, so neither share moves the other's rows."""
    if "test" in open_splits and key < settings.test_share * KEY_RANGE:
        return "test"
    return (
        "validation" if "validation" in open_splits and key >= (1 - settings.validation_share) * KEY_RANGE else "train"
    )


def _without_targets(row: Row) -> dict[str, Any]:
    return {name: cell for name, cell in row.columns.items() if name not in row.target_columns}


def _write(rows: Iterable[tuple[str, dict[str, Any]]], folder: Path) -> Splits:
    folder.mkdir(exist_ok=True)
    with ExitStack() as stack, progress_bar("Reading") as bar:
        write = {split: stack.enter_context(row_writer(Splits(folder)[split], _WITH_PLACES)) for split in SPLITS}
        for split, row in rows:
            write[split](row)
            bar.update()
    return Splits(folder)


def _check_sizes(name: str, splits: Splits, missing: Sequence[str], settings: DataSettings) -> None:
    sizes = {split: len(splits[split]) for split in SPLITS}
    total = sum(sizes[split] for split in ("train", *missing))
    empty = [split for split, size in sizes.items() if not size]
    if empty or (len(missing) > 1 and total < MIN_ROWS):
        needed = math.ceil(SAFE_ROWS_A_SPLIT / min(settings.validation_share, settings.test_share))
        outcome = f": {' and '.join(empty)} would be empty" if empty else ""
        if (
            2 * (sources := len(np.unique(np.concatenate([splits[one].keys() for one in ("train", *missing)]))))
            <= total
        ):
            raise InputError(
                f"{name} has {total:,} rows, but they are copies of {sources:,} source{'s' * (sources != 1)}, "
                "and copies stay in one split.\n"
                "Check that data.source names the texts, and that the export did not repeat them."
            )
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
