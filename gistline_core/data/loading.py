"""Loads the data from end to end: finds, reads, cleans and splits it."""

from collections.abc import Iterable, Iterator
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gistline_core.config import SPLITS, DataSettings
from gistline_core.data.cleaning import complete_rows
from gistline_core.data.corrections import with_corrections
from gistline_core.data.forgotten import Forgotten, without_forgotten
from gistline_core.data.held_out import separated
from gistline_core.data.leakage import find_leaks
from gistline_core.data.profile import Profile
from gistline_core.data.readers import ColumnSpec, Row, Table, find_splits, read_rows
from gistline_core.data.rows import SCHEMA, WITH_COLUMNS, WITH_COLUMNS_SUFFIX, Rows, Splits, row_writer
from gistline_core.data.split_column import by_split_column, only_test_rows
from gistline_core.data.splitting import HELD_OUT, capped, is_correction, split_rows
from gistline_core.errors import InputError, plural


def load_splits(
    settings: DataSettings, spec: ColumnSpec, folder: Path, test_only: bool = False, forgotten: Forgotten | None = None
) -> tuple[Splits, Profile]:
    """The cleaned splits, which are written into the folder, and the profile of what was read.

    With `test_only`, only the test split, or a lone file, is read and written, and it keeps its own targets. Rows
    that are `forgotten` are left out.
    """
    profile = Profile()
    splits = Splits(folder)
    if test_only and settings.corrections:
        profile.warnings.append("data.corrections is not used here. Corrections are trained on, and never scored.")
        settings = settings.model_copy(update={"corrections": None})
    tables = find_splits(settings, spec, profile.warnings, test_only)
    rows = clean_rows(tables, settings, spec, profile)
    if forgotten and forgotten.row_keys:
        rows = without_forgotten(rows, forgotten, profile)
    if not test_only:
        marked_splits, rows = by_split_column(rows, tables)
        profile.hashed_splits = [split for split in HELD_OUT if split not in {*tables, *marked_splits}]
    elif not settings.test:
        rows = only_test_rows(rows)

    with TemporaryDirectory(dir=folder) as scratch:
        staged = split_rows(rows, settings, profile, Path(scratch))
        if not test_only:
            if not len(staged["train"]):
                raise InputError(f"{profile.files[0].name}: no row is marked as train.\nCheck its split column.")
            staged = separated(staged, settings, profile, Path(scratch, "separated"))
        for split in ["test"] if test_only else SPLITS:
            kept = _rows_to_keep(staged, split, settings, profile)
            _write_rows(compress(staged[split], kept), splits[split], SCHEMA)
            if split in HELD_OUT:
                _write_rows(compress(staged[split], kept), splits[split + WITH_COLUMNS_SUFFIX], WITH_COLUMNS)

    profile.describe(splits, spec)
    return splits, profile


def clean_rows(
    tables: dict[str, list[Table]], settings: DataSettings, spec: ColumnSpec, profile: Profile
) -> Iterator[tuple[str, Row]]:
    """A pair of split and row for every usable row, in file order, with any corrections applied.

    The split is the one that the row's file gives it. The profile is filled as the rows are read.
    """
    rows = (
        (split, row)
        for split, parts in tables.items()
        for table in parts
        for row in complete_rows(read_rows(table, split, settings, spec, profile), table.name, spec, profile)
    )
    return with_corrections(rows, settings, spec, profile) if settings.corrections else rows


def _rows_to_keep(staged: Splits, split: str, settings: DataSettings, profile: Profile) -> NDArray[np.bool_]:
    """For each row of a split, whether it remains after leaks are removed and the split is capped.

    The counts are added to the profile.
    """
    if split == "train":
        usable = ~find_leaks(staged, profile)
        kept = _capped_training_rows(staged[split], usable, settings.max_train_rows, profile)
    else:
        usable = np.ones(len(staged[split]), dtype=bool)
        kept = capped(staged[split].keys(), usable, settings.max_eval_rows)

    profile.rows[split] = int(kept.sum())
    if kept.sum() < usable.sum():
        profile.rows_before_cap[split] = int(usable.sum())
    return kept


def _capped_training_rows(
    train: Rows, usable: NDArray[np.bool_], cap: int | None, profile: Profile
) -> NDArray[np.bool_]:
    """For each training row, whether it is kept: every correction is, and other usable rows fill up to the cap."""
    if cap is None:
        return usable
    corrections = is_correction(train)
    count = int(corrections.sum())
    if count >= cap:
        profile.warnings.append(
            f"Corrections fill data.max_train_rows, so training has only their {plural(count, 'row')}. Raise it."
        )
    return corrections | capped(train.keys(), usable & ~corrections, max(cap - count, 0))


def _write_rows(rows: Iterable[dict[str, Any]], destination: Rows, schema: pa.Schema) -> None:
    """Writes the fields of the rows that the schema names to the destination's file."""
    with row_writer(destination, schema) as write:
        for row in rows:
            write(row)
