"""Gives each row its split. The choice depends on the row alone, so it holds when the file changes."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gistline_core.config import SPLITS, DataSettings
from gistline_core.data.corrections import CORRECTED
from gistline_core.data.preprocessing import map_cells
from gistline_core.data.profile import Profile
from gistline_core.data.readers import Row
from gistline_core.data.readers.paths import printable
from gistline_core.data.readers.record import jsonable
from gistline_core.data.rows import WITH_COLUMNS, Splits, row_writer
from gistline_core.data.source_hashes import source_key
from gistline_core.errors import InputError, plural
from gistline_core.messages import progress_bar

HELD_OUT = ("validation", "test")
KEY_RANGE = 2**64
MIN_ROWS = 20  # for data from which both validation and test are held out
# With this many rows expected in a split, it comes out empty about once in 400 files.
SAFE_ROWS_A_SPLIT = 6
_WITH_PLACES = pa.schema([*WITH_COLUMNS, ("file", pa.string()), ("line", pa.int64())])


def split_rows(rows: Iterable[tuple[str, Row]], settings: DataSettings, profile: Profile, folder: Path) -> Splits:
    """The splits, which are written into the folder with each row's file and line.

    A row stays in the held-out split that it was given, and otherwise its hash decides.
    Raises InputError if there are too few rows to hold some out.
    """
    missing = profile.hashed_splits
    splits = _write_splits(_assign_splits(rows, missing, settings), folder)

    # Tiny training data may hold no validation key. With test given, lending one source harms no score.
    if missing == ["validation"] and not len(splits["validation"]):
        train_keys = np.unique(splits["train"].keys())
        if len(train_keys) > 1:
            profile.warnings.append("Validation is one source from the training data. Give more: data.validation.")
            splits = _write_splits(_lend_to_validation(splits, int(train_keys[-1])), folder / "lent")

    if missing:
        _check_sizes(profile.files[0].name, splits, missing, settings)
    return splits


def _assign_splits(
    rows: Iterable[tuple[str, Row]], missing: Sequence[str], settings: DataSettings
) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each row, its final split and its stored form. `missing` names the held-out splits that were not given."""
    for given_split, row in rows:
        key = source_key(row.source)
        if given_split in HELD_OUT:
            split = given_split
        elif given_split == CORRECTED:
            split = _split_by_hash(key, HELD_OUT, settings)
        else:
            split = _split_by_hash(key, missing, settings)
        columns = None if split == "train" else json.dumps(map_cells(printable, jsonable(_without_targets(row))))
        yield split, row._asdict() | {"key": key, "columns": columns}


def _lend_to_validation(splits: Splits, key: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Every stored row with its split, where the training rows with this key have moved to validation."""
    for split in SPLITS:
        for row in splits[split]:
            is_lent = split == "train" and row["key"] == key
            yield ("validation" if is_lent else split), row


def _split_by_hash(key: int, open_splits: Sequence[str], settings: DataSettings) -> str:
    """The split for a key: one of the held-out `open_splits`, or else `train`.

    Test takes the lowest keys and validation the highest, so that changing one share never moves the other's rows.
    """
    if "test" in open_splits and key < settings.test_share * KEY_RANGE:
        return "test"
    if "validation" in open_splits and key >= (1 - settings.validation_share) * KEY_RANGE:
        return "validation"
    return "train"


def _without_targets(row: Row) -> dict[str, Any]:
    """The row's cells by column name, without those of the target columns."""
    return {name: cell for name, cell in row.columns.items() if name not in row.target_columns}


def _write_splits(rows: Iterable[tuple[str, dict[str, Any]]], folder: Path) -> Splits:
    """New splits in the folder, written from pairs of split and stored row."""
    folder.mkdir(exist_ok=True)
    splits = Splits(folder)
    with ExitStack() as stack, progress_bar("Reading") as bar:
        writers = {split: stack.enter_context(row_writer(splits[split], _WITH_PLACES)) for split in SPLITS}
        for split, row in rows:
            writers[split](row)
            bar.update()
    return splits


def _check_sizes(file_name: str, splits: Splits, missing: Sequence[str], settings: DataSettings) -> None:
    """Raises InputError if a split is empty, or if both held-out splits were taken from too few rows."""
    sizes = {split: len(splits[split]) for split in SPLITS}
    divided = ("train", *missing)
    total = sum(sizes[split] for split in divided)
    empty = [split for split, size in sizes.items() if not size]
    too_few = len(missing) > 1 and total < MIN_ROWS
    if not empty and not too_few:
        return

    sources = len(np.unique(np.concatenate([splits[split].keys() for split in divided])))
    if 2 * sources <= total:
        raise InputError(
            f"{file_name} has {total:,} rows, but they are copies of {plural(sources, 'source')}, "
            "and copies stay in one split.\n"
            "Check that data.source names the texts, and that the export did not repeat them."
        )

    needed = math.ceil(SAFE_ROWS_A_SPLIT / min(settings.validation_share, settings.test_share))
    if total >= needed:  # the usual number was not enough for these rows
        needed = 2 * total
    outcome = f": {' and '.join(empty)} would be empty" if empty else ""
    flags = " ".join(f"--set data.{split}=FILE" for split in missing)
    raise InputError(
        f"{file_name} has {plural(total, 'usable row')}, too few to split{outcome}.\n"
        f"Splitting needs about {needed:,} rows with different sources. "
        f"Add rows, or give the splits by hand: {flags}."
    )


def capped(keys: NDArray[np.uint64], usable: NDArray[np.bool_], cap: int | None) -> NDArray[np.bool_]:
    """A boolean mask that keeps at most `cap` of the usable rows, or all of them if `cap` is None.

    The keys choose the sample, so it does not depend on the order of the rows.
    """
    rows = np.flatnonzero(usable)
    kept = np.zeros_like(usable)
    # The high bytes of a key choose its split, so the low bytes choose the sample.
    kept[rows[np.argsort(keys[rows].byteswap(), kind="stable")[:cap]]] = True
    return kept
