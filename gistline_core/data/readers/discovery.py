"""Which files hold which split."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from gistline_core.config import SPLITS, DataSettings
from gistline_core.data.readers import paths
from gistline_core.data.readers.columns import ColumnError, ColumnSpec
from gistline_core.data.readers.extraction import read_rows
from gistline_core.data.readers.folders import UNSPLIT, Folder, table_at
from gistline_core.data.readers.hub import hub_files
from gistline_core.data.readers.reading_log import ReadingLog
from gistline_core.data.readers.tables import Table
from gistline_core.errors import InputError


def find_splits(
    settings: DataSettings, spec: ColumnSpec, warnings: list[str], test_only: bool = False
) -> dict[str, list[Table]]:
    """What training needs; or with `test_only`, the test split or all of a lone file."""
    tables = find_tables(settings, spec, warnings, ("test",) if test_only else SPLITS)
    if test_only and ("test" in tables or len(tables) == 1):
        return {"test": tables.get("test") or next(iter(tables.values()))}
    if test_only or not {"train", UNSPLIT} & set(tables):
        split = "test" if test_only else "train"
        found = "".join(f"\n  {name}: {parts[0].name}" for name, parts in tables.items())
        raise InputError(f"There is no {split} split, only:{found}\nName its file: --set data.{split}=FILE.")
    return tables


def find_tables(
    settings: DataSettings, spec: ColumnSpec, warnings: list[str], needed: tuple[str, ...] = SPLITS
) -> dict[str, list[Table]]:
    """The tables of each split that the user has. A lone file is UNSPLIT."""
    paths.forget_zips()
    named = {split: names for split in SPLITS if (names := settings.files_of(split))}
    is_sample = settings.path is None and not named
    path = str(paths.SAMPLES / spec.sample) if is_sample else _expanded(settings.path or "")
    folder = _folder(path, settings, spec, warnings)
    base = path if folder and not _is_hub_id(path) else None
    listed = folder.shards if folder else {}
    tables = {
        split: _distinct(
            listed.get(name) or tables_named(f"data.{split}", name, base, settings, spec) for name in names
        )
        for split, names in named.items()
    }
    if folder:
        tables = folder.splits(tables, needed, warnings)
    elif path and "train" in tables:
        warnings.append(f"{paths.shown(path)} is not used, because data.train names the training data.")
    elif path or not tables:
        tables["train" if tables else UNSPLIT] = tables_named("data.path", path, None, settings, spec)
    return {split: tables[split] for split in (UNSPLIT, *SPLITS) if split in tables}


def tables_named(key: str, name: str, base: str | None, settings: DataSettings, spec: ColumnSpec) -> list[Table]:
    """What a setting names: a file, line-aligned files, all the data in a folder, or what a glob matches."""
    name = _expanded(name)
    if not name:
        raise InputError(f"{key} is empty.\nGive a file, a folder or hf:ID.")
    is_relative = not paths.is_remote(name) and not Path(name).is_absolute()
    places = [paths.join(base, name), name] if base and is_relative else [name]
    for place in places:
        if table := table_at(place, settings, spec):
            return [table]
        if paths.is_folder(place):
            return [table for tables in Folder.at(place, settings, spec).shards.values() for table in tables]
        if found := [table for match in paths.matching(place) if (table := table_at(match, settings, spec))]:
            partners = {path for table in found for path in table.paths[1:]}
            return _distinct([[table for table in found if table.first_file not in partners]])
    hint = "For a dataset on the Hugging Face Hub, write hf:ID." if key == "data.path" else ""
    tried = " or ".join(map(paths.shown, places))
    raise InputError(f"{key}: there is no file or folder at {tried}.\nCheck the path. {hint}".strip())


def _distinct(several: Iterable[list[Table]]) -> list[Table]:
    return list({table.first_file: table for tables in several for table in tables}.values())


def _is_hub_id(path: str) -> bool:
    return path.startswith("hf:") and not path.startswith("hf://")


def _folder(path: str, settings: DataSettings, spec: ColumnSpec, warnings: list[str]) -> Folder | None:
    if _is_hub_id(path):
        return _hub_folder(path, settings, spec, warnings)
    return Folder.at(path, settings, spec) if path and paths.is_folder(path) else None


def _hub_folder(path: str, settings: DataSettings, spec: ColumnSpec, warnings: list[str]) -> Folder:
    files, stated = hub_files(path.removeprefix("hf:"), settings)
    shards = {
        split: [
            replace(table, stated=stated)
            for url in urls
            for table in (
                tables_named("data.path", url, None, settings, spec) if paths.is_archive(url) else [Table((url,))]
            )
        ]
        for split, urls in files.items()
    }
    if (
        spec.has_targets
        and {"train", "test"} <= set(shards)
        and not settings.test
        and _is_unlabelled(shards["test"][0], settings, spec)
    ):
        warnings.append(f"{path}: its test split has no targets, so test rows are held out from its training split.")
        del shards["test"]
    return Folder(path, shards)


def _is_unlabelled(table: Table, settings: DataSettings, spec: ColumnSpec) -> bool:
    """A mistake in the columns shows when the training split is read."""
    try:
        return not any(row.targets for row in read_rows(table, "test", settings, spec, ReadingLog()))
    except ColumnError:
        return True


def _expanded(path: str) -> str:
    """A shell leaves the ~ in `--set data.test=~/test.csv` as it is."""
    return str(Path.home() / path[2:]) if path.startswith("~/") else path
