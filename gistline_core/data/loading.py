"""The data's whole path: find, read, clean, split."""

from collections.abc import Iterable, Iterator
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

from gistline_core.config import SPLITS, DataSettings
from gistline_core.data.cleaning import complete_rows
from gistline_core.data.corrections import with_corrections
from gistline_core.data.leakage import find_leaks
from gistline_core.data.profile import Profile
from gistline_core.data.readers import ColumnSpec, Row, Table, find_splits, read_rows
from gistline_core.data.rows import FULL, SCHEMA, WITH_COLUMNS, Rows, Splits, row_writer
from gistline_core.data.splitting import HELD_OUT, capped, split_rows


def load_splits(
    settings: DataSettings, spec: ColumnSpec, folder: Path, test_only: bool = False
) -> tuple[Splits, Profile]:
    """Writes train, validation and test into the folder. `test_only` takes just the test split, or a lone file."""
    profile, splits = Profile(), Splits(folder)
    tables = find_splits(settings, spec, profile.warnings, test_only)
    profile.hashed_splits = [split for split in HELD_OUT if split not in tables and not test_only]
    with TemporaryDirectory(dir=folder) as scratch:
        found = split_rows(clean_rows(tables, settings, spec, profile), settings, profile, Path(scratch))
        for split in ["test"] if test_only else SPLITS:
            keys, training = found[split].keys(), split == "train"
            usable = ~find_leaks(found, profile) if training else np.ones(len(keys), dtype=bool)
            kept = capped(keys, usable, settings.max_train_rows if training else settings.max_eval_rows)
            profile.rows[split] = int(kept.sum())
            if kept.sum() < usable.sum():
                profile.rows_before_cap[split] = int(usable.sum())
            _copy(compress(found[split], kept), splits[split], SCHEMA)
            if not training:
                _copy(compress(found[split], kept), splits[f"{split}{FULL}"], WITH_COLUMNS)
    profile.describe(splits, spec)
    return splits, profile


def clean_rows(
    tables: dict[str, list[Table]], settings: DataSettings, spec: ColumnSpec, profile: Profile
) -> Iterator[tuple[str, Row]]:
    """Every usable row in file order, with the split that its file gives it."""
    rows = (
        (split, row)
        for split, parts in tables.items()
        for table in parts
        for row in complete_rows(read_rows(table, split, settings, spec, profile), table.name, spec, profile)
    )
    return with_corrections(rows, settings, spec, profile) if settings.corrections else rows


def _copy(rows: Iterable[dict[str, Any]], destination: Rows, schema: pa.Schema) -> None:
    with row_writer(destination, schema) as write:
        for row in rows:
            write(row)
