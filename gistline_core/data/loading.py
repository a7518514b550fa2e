"""From the settings to split, leak-free rows on disk: find, read, split, check, cap and write."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from gistline_core.config.data import DataSettings
from gistline_core.data.discovery import find_tables, tables_to_test, tables_to_train
from gistline_core.data.folders import UNSPLIT
from gistline_core.data.leakage import HELD_OUT, find_leaks
from gistline_core.data.profile import Profile
from gistline_core.data.reading import Row, read_rows
from gistline_core.data.rows import SCHEMA, SPLITS, Rows, Splits
from gistline_core.data.shape import Shape
from gistline_core.data.splitting import capped, check_sizes, hashed_split
from gistline_core.data.staging import keys_of, selected, stage
from gistline_core.data.survey import Survey
from gistline_core.data.tables import Table
from gistline_core.data.writing import RowWriter


def load_splits(settings: DataSettings, shape: Shape, folder: Path) -> tuple[Splits, Profile]:
    """Writes train, validation and test into the folder."""
    profile = Profile()
    tables = tables_to_train(settings, shape, profile.warnings)
    profile.hashed_splits = missing = [split for split in HELD_OUT if split not in tables]
    given = _read(tables, settings, shape, profile)
    rows = (("train" if split == UNSPLIT else split, row) for split, row in given)
    with TemporaryDirectory(dir=folder) as scratch:
        staged = stage(rows, lambda key: hashed_split(key, missing, settings), Path(scratch))
        if missing == ["validation"]:
            staged = _with_validation(staged, profile)
        sizes = {split: len(keys_of(staged[split])) for split in SPLITS}
        check_sizes(profile.files[0].name, sizes, missing, settings)
        usable = {split: np.ones(size, dtype=bool) for split, size in sizes.items()}
        usable["train"] = ~find_leaks(staged, profile)
        return _publish(staged, usable, folder, settings, shape, profile), profile


def load_test_rows(settings: DataSettings, shape: Shape, folder: Path) -> tuple[Rows, Profile]:
    """Writes only test into the folder: the test split, or all rows of a lone file."""
    profile = Profile()
    tables = {"test": tables_to_test(settings, shape, profile.warnings)}
    with TemporaryDirectory(dir=folder) as scratch:
        staged = stage(_read(tables, settings, shape, profile), lambda _: "test", Path(scratch))
        usable = {"test": np.ones(len(keys_of(staged["test"])), dtype=bool)}
        return _publish(staged, usable, folder, settings, shape, profile)["test"], profile


def iter_rows(settings: DataSettings, shape: Shape, profile: Profile) -> Iterator[Row]:
    """Every usable row in file order, before any splitting. The profile fills as they are read."""
    tables = find_tables(settings, shape, profile.warnings)
    return (row for _, row in _read(tables, settings, shape, profile))


def _read(
    tables: dict[str, list[Table]], settings: DataSettings, shape: Shape, profile: Profile
) -> Iterator[tuple[str, Row]]:
    for split, parts in tables.items():
        for table in parts:
            yield from ((split, row) for row in read_rows(table, split, settings, shape, profile))


def _with_validation(staged: Splits, profile: Profile) -> Splits:
    """Tiny training data may hold no validation key. With test given, lending one harms no score."""
    keys = keys_of(staged["train"])
    if len(keys_of(staged["validation"])) or len(np.unique(keys)) < 2:
        return staged
    profile.warnings.append("Validation is one source from the training data. Give more: data.validation.")
    lent = int(keys.max())
    rows = ((split, row) for split in SPLITS for _, row in selected(staged[split]))
    return stage(rows, lambda key: "validation" if key == lent else "train", staged.path / "lent")


def _publish(
    staged: Splits,
    usable: dict[str, NDArray[np.bool_]],
    folder: Path,
    settings: DataSettings,
    shape: Shape,
    profile: Profile,
) -> Splits:
    splits, survey = Splits(folder), Survey()
    for split, flags in usable.items():
        cap = settings.max_train_rows if split == "train" else settings.max_eval_rows
        kept = capped(keys_of(staged[split]), flags, cap)
        profile.rows[split] = int(kept.sum())
        if kept.sum() < flags.sum():
            profile.rows_before_cap[split] = int(flags.sum())
        with RowWriter(splits[split].path, SCHEMA) as writer:
            for key, row in selected(staged[split], kept):
                writer.add(key, row.source, row.targets)
                survey.add(row)
    survey.report(shape, profile)
    return splits
