"""Loads the data from end to end: finds, reads, cleans and splits it."""

import json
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
from gistline_core.data.origins import placed_by_origin
from gistline_core.data.profile import Profile
from gistline_core.data.readers import ColumnSpec, Origin, Row, Table
from gistline_core.data.rows import (
    REFERENCES,
    SCHEMA,
    TARGET_COLUMNS,
    WITH_COLUMNS,
    WITH_COLUMNS_SUFFIX,
    Rows,
    Splits,
    row_writer,
)
from gistline_core.data.server_records import holds_only_records
from gistline_core.data.split_column import by_split_column, only_test_rows
from gistline_core.data.splitting import (
    HELD_OUT,
    capped,
    check_enough_rows,
    has_origin,
    has_targets,
    split_rows,
    splits_to_hash,
)
from gistline_core.data.unlabelled import check_targets_were_found, find_pairs, find_texts, read_pairs, read_texts
from gistline_core.errors import InputError, plural
from gistline_core.inference.freed_memory import release_memory


def load_splits(
    settings: DataSettings,
    spec: ColumnSpec,
    folder: Path,
    test_only: bool = False,
    forgotten: Forgotten | None = None,
    unlabelled: bool = False,
) -> tuple[Splits, Profile]:
    """The cleaned splits, which are written into the folder, and the profile of what was read.

    With `test_only`, only the test split, or a lone file, is read and written, and it keeps its own targets. Rows
    that are `forgotten` are left out. With `unlabelled`, rows without targets are kept for a teacher, and the profile
    does not describe the texts yet.
    """
    profile = Profile()
    splits = Splits(folder)
    if test_only and settings.corrections:
        profile.warnings.append("data.corrections is not used here. Corrections are trained on, and never scored.")
        settings = settings.model_copy(update={"corrections": None})
    if not (test_only or settings.corrections) and holds_only_records(settings.path):
        settings = settings.model_copy(update={"corrections": settings.path})
    if unlabelled:
        tables = find_texts(settings, spec, profile.warnings)
    else:
        tables = find_pairs(settings, spec, profile.warnings, test_only)
    rows = clean_rows(tables, settings, spec, profile, unlabelled)
    if forgotten and forgotten.row_keys:
        rows = without_forgotten(rows, forgotten, profile)
    if not test_only:
        marked_splits, rows = by_split_column(rows, tables)
        profile.hashed_splits = splits_to_hash(tables, marked_splits)
    elif not settings.test:
        rows = only_test_rows(rows)

    with TemporaryDirectory(dir=folder) as scratch:
        staged = split_rows(rows, settings, profile, Path(scratch))
        if unlabelled:
            check_targets_were_found(settings, spec, profile)
        staged = placed_by_origin(staged, settings, profile, Path(scratch, "placed"))
        if test_only:
            for row in staged["train"]:
                profile.leave_out("written by a teacher", row["file"], row["line"])
        else:
            check_enough_rows(staged, settings, profile)
            if not len(staged["train"]):
                raise InputError(f"{profile.files[0].name}: no row is marked as train.\nCheck its split column.")
            staged = separated(staged, settings, profile, Path(scratch, "separated"))
        for split in ["test"] if test_only else SPLITS:
            kept = _rows_to_keep(staged, split, settings, profile)
            _write_rows(compress(staged[split], kept), splits[split], SCHEMA)
            if split in HELD_OUT:
                targets = sorted({column for file in profile.files for column in file.targets})
                schema = WITH_COLUMNS.with_metadata({TARGET_COLUMNS: json.dumps(targets)})
                _write_rows(compress(staged[split], kept), splits[split + WITH_COLUMNS_SUFFIX], schema)
            elif unlabelled:
                by_people = kept & has_origin(staged[split], Origin.DATA)
                _write_rows(compress(staged[split], by_people), splits[REFERENCES], SCHEMA)

    release_memory()  # that of the index of near duplicates, which is about as large as the held-out rows
    if profile.prompt:
        profile.prompt = profile.prompt.masked((forgotten or Forgotten()).taken_out)
        splits.store_prompt(profile.prompt)
    if not unlabelled:
        profile.describe(splits, spec)
    return splits, profile


def clean_rows(
    tables: dict[str, list[Table]], settings: DataSettings, spec: ColumnSpec, profile: Profile, unlabelled: bool = False
) -> Iterator[tuple[str, Row]]:
    """A pair of split and row for every usable row, in file order, with any corrections applied.

    The split is the one that the row's file gives it. The profile is filled as the rows are read. With `unlabelled`,
    a row needs no target.
    """
    read = read_texts if unlabelled else read_pairs
    rows = (
        (split, row)
        for split, parts in tables.items()
        for table in parts
        for row in complete_rows(read(table, split, settings, spec, profile), table.name, spec, profile, unlabelled)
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
    for origin in Origin:
        if count := int((kept & has_origin(staged[split], origin)).sum()):
            profile.origins[origin.value] = profile.origins.get(origin, 0) + count
    if kept.sum() < usable.sum():
        profile.rows_before_cap[split] = int(usable.sum())
    return kept


def _capped_training_rows(
    train: Rows, usable: NDArray[np.bool_], cap: int | None, profile: Profile
) -> NDArray[np.bool_]:
    """For each training row, whether it is kept: every correction is, and other usable rows fill up to the cap.

    People's rows come first, and last those that a teacher would still have to be paid for.
    """
    if cap is None:
        return usable
    kept = has_origin(train, Origin.CORRECTION)
    count = int(kept.sum())
    if count >= cap:
        profile.warnings.append(
            f"Corrections fill data.max_train_rows, so training has only their {plural(count, 'row')}. "
            "Raise that limit to train on the other rows too."
        )
    keys = train.keys()
    for preferred in (has_origin(train, Origin.DATA), has_targets(train), usable):
        kept = kept | capped(keys, preferred & usable & ~kept, max(cap - int(kept.sum()), 0))
    return kept


def _write_rows(rows: Iterable[dict[str, Any]], destination: Rows, schema: pa.Schema) -> None:
    """Writes the fields of the rows that the schema names to the destination's file."""
    with row_writer(destination, schema) as write:
        for row in rows:
            write(row)
