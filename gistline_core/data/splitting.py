"""Gives each row its split. The choice depends on the row alone, so it holds when the file changes."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gistline_core.config import SPLITS, DataSettings
from gistline_core.data.corrections import CORRECTED
from gistline_core.data.preprocessing import map_cells
from gistline_core.data.profile import Profile
from gistline_core.data.readers import Origin, Row
from gistline_core.data.readers.origin import WRITTEN_BY
from gistline_core.data.readers.paths import printable
from gistline_core.data.readers.record import jsonable
from gistline_core.data.rows import WITH_COLUMNS, Rows, Splits, row_writer
from gistline_core.data.source_hashes import source_key
from gistline_core.errors import InputError, plural
from gistline_core.messages import progress_bar

HELD_OUT = ("validation", "test")
KEY_RANGE = 2**64
MIN_ROWS = 20  # for data from which both validation and test are held out
# With this many rows expected in a split, it comes out empty about once in 400 files.
SAFE_ROWS_A_SPLIT = 6
FEW_REFERENCES = 300
"""Beside a teacher's rows, this many of people's or fewer give test more than its usual share."""
_STAGED = pa.schema(
    [*WITH_COLUMNS, ("file", pa.string()), ("line", pa.int64()), ("origin", pa.string()), ("added", pa.bool_())]
)


def split_rows(rows: Iterable[tuple[str, Row]], settings: DataSettings, profile: Profile, folder: Path) -> Splits:
    """The staged splits, which are written into the folder with each row's file, line and origin.

    A row stays in the held-out split that it was given, a new correction is for training, and otherwise the row's hash
    decides.
    """
    return write_splits(_assign_splits(rows, profile.hashed_splits, settings), folder)


def check_enough_rows(splits: Splits, settings: DataSettings, profile: Profile) -> None:
    """Raises InputError if the staged splits show that there are too few rows to hold some out."""
    missing = profile.hashed_splits
    # Tiny training data may hold no validation key. With test given, `separated` then takes one source.
    can_lend = missing == ["validation"] and len(np.unique(splits["train"].keys())) > 1
    if missing and not can_lend:
        _check_sizes(profile.files[0].name, splits, missing, settings)


def is_correction(staged: Rows) -> NDArray[np.bool_]:
    """For each staged row, whether its targets come from a correction."""
    return has_origin(staged, Origin.CORRECTION)


def is_added(staged: Rows) -> NDArray[np.bool_]:
    """For each staged row, whether `data.corrections` has added it. Such a row is only ever trained on."""
    return np.asarray(staged.column("added"), bool)


def has_origin(staged: Rows, origin: Origin) -> NDArray[np.bool_]:
    """For each staged row, whether it has this origin."""
    return np.asarray(pc.equal(staged.column("origin"), origin.value), bool)


def has_targets(rows: Rows) -> NDArray[np.bool_]:
    """For each row, whether it has targets, and so needs none from a teacher."""
    return np.asarray(pc.list_value_length(rows.table()["targets"])) > 0


def splits_to_hash(*given: Iterable[str]) -> list[str]:
    """The held-out splits that are not among those given, whether by files or by a column."""
    named = set(chain(*given))
    return [split for split in HELD_OUT if split not in named]


def split_for(given: str, key: int, hashed: Sequence[str], settings: DataSettings) -> str:
    """The split of a row with this key that was `given` one. `hashed` names the held-out splits that were not given."""
    if given in HELD_OUT:
        return given
    return "train" if given == CORRECTED else _split_by_hash(key, hashed, settings)


def hashes_to_validation(key: int, settings: DataSettings) -> bool:
    """Whether a key is among the highest, which are those that validation takes."""
    return key >= (1 - settings.validation_share) * KEY_RANGE


def _assign_splits(
    rows: Iterable[tuple[str, Row]], missing: Sequence[str], settings: DataSettings
) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each row, its split and its staged form. `missing` names the held-out splits that were not given."""
    references = 0
    for given_split, row in rows:
        key = source_key(row.source)
        split = split_for(given_split, key, missing, settings)
        if row.origin == Origin.DATA:
            references += 1
        # The other cells take time and space, so only a row that may yet be held out, or lend them to one, has them.
        needs_cells = (
            split_for(split, key, HELD_OUT, settings) != "train"
            or row.origin == Origin.TEACHER
            or references <= FEW_REFERENCES
        )
        columns = json.dumps(map_cells(printable, jsonable(_other_cells(row)))) if needs_cells else None
        yield split, row._asdict() | {"key": key, "columns": columns, "added": given_split == CORRECTED}


def _split_by_hash(key: int, open_splits: Sequence[str], settings: DataSettings) -> str:
    """The split for a key: one of the held-out `open_splits`, or else `train`.

    Test takes the lowest keys and validation the highest, so that changing one share never moves the other's rows.
    """
    if "test" in open_splits and key < settings.test_share * KEY_RANGE:
        return "test"
    if "validation" in open_splits and hashes_to_validation(key, settings):
        return "validation"
    return "train"


def _other_cells(row: Row) -> dict[str, Any]:
    """The row's cells by column name, without those of the target columns. A teacher's row says that it is one."""
    cells = {name: cell for name, cell in row.columns.items() if name not in row.target_columns}
    if row.origin == Origin.TEACHER:
        cells[WRITTEN_BY] = Origin.TEACHER.value
    elif cells.get(WRITTEN_BY) == Origin.TEACHER:  # It is a person in this table, and scoring goes by this cell.
        cells[f"input_{WRITTEN_BY}"] = cells.pop(WRITTEN_BY)
    return cells


def write_splits(rows: Iterable[tuple[str, dict[str, Any]]], folder: Path) -> Splits:
    """New staged splits in the folder, written from pairs of split and staged row."""
    folder.mkdir(exist_ok=True)
    splits = Splits(folder)
    with ExitStack() as stack, progress_bar("Reading") as bar:
        writers = {split: stack.enter_context(row_writer(splits[split], _STAGED)) for split in SPLITS}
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
