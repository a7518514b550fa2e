"""Finds the tables of each split, from `data.path` and the settings that name a split's files."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from gistline_core.config import SPLITS, DataSettings
from gistline_core.data.readers import paths
from gistline_core.data.readers.columns import ColumnError, ColumnSpec
from gistline_core.data.readers.extraction import read_rows
from gistline_core.data.readers.folders import UNSPLIT, Folder, table_at
from gistline_core.data.readers.hub import hub_files
from gistline_core.data.readers.llm_logs.files import LogKind, logs_among, with_logs_joined
from gistline_core.data.readers.reading_log import ReadingLog
from gistline_core.data.readers.tables import Table
from gistline_core.errors import InputError, with_outline


def find_splits(
    settings: DataSettings, spec: ColumnSpec, warnings: list[str], test_only: bool = False
) -> dict[str, list[Table]]:
    """The tables of each split, which must include training data.

    With `test_only`, there is only `test`: the test split, or else the one split or lone file that there is.
    """
    tables = find_tables(settings, spec, warnings, ("test",) if test_only else SPLITS)
    if test_only and "test" in tables:
        return {"test": tables["test"]}
    if test_only and len(tables) == 1:
        return {"test": next(iter(tables.values()))}
    if test_only or not {"train", UNSPLIT} & set(tables):
        missing = "test" if test_only else "train"
        listing = "".join(f"\n  {split}: {shards[0].name}" for split, shards in tables.items())
        raise InputError(f"There is no {missing} split, only:{listing}\nName its file: --set data.{missing}=FILE.")
    return tables


def find_tables(
    settings: DataSettings, spec: ColumnSpec, warnings: list[str], needed: tuple[str, ...] = SPLITS
) -> dict[str, list[Table]]:
    """The tables of each split that the user has. A lone file's split is `UNSPLIT`.

    Only the splits in `needed` are refused when several files could be theirs.
    """
    paths.forget_zips()
    named_files = {split: settings.files_of(split) for split in SPLITS if settings.files_of(split)}
    is_sample = settings.path is None and not named_files
    path = str(paths.SAMPLES / spec.sample) if is_sample else _with_home(settings.path or "")
    folder = _folder_at(path, settings, spec, warnings)
    base = path if folder and not _is_hub_id(path) else None
    in_folder = folder.shards if folder else {}

    tables: dict[str, list[Table]] = {}
    for split, names in named_files.items():
        named_tables: list[Table] = []
        for name in names:
            named_tables += in_folder.get(name) or tables_named(f"data.{split}", name, base, settings, spec)
        tables[split] = _distinct(named_tables)
    if folder:
        tables = folder.splits(tables, needed, warnings)
    elif path and "train" in tables:
        warnings.append(f"{paths.shown(path)} is not used, because data.train names the training data.")
    elif path or not tables:
        split = "train" if tables else UNSPLIT
        tables[split] = tables_named("data.path", path, None, settings, spec)
    logs = _logs_of(tables, folder, settings, spec)
    return {split: with_logs_joined(tables[split], logs) for split in (UNSPLIT, *SPLITS) if split in tables}


def _logs_of(
    tables: dict[str, list[Table]], folder: Folder | None, settings: DataSettings, spec: ColumnSpec
) -> dict[str, LogKind]:
    """What each file holds that is an LLM's log, in the folder and among the splits' other files."""
    logs = folder.logs if folder else {}
    in_folder = {table.first_file for shards in folder.shards.values() for table in shards} if folder else set()
    files = [table.first_file for shards in tables.values() for table in shards if table.first_file not in in_folder]
    if not logs and all(len(shards) == 1 for shards in tables.values()):
        return {}  # A file that stands alone is recognised as it is read.
    return logs | logs_among(files, settings, spec)


def tables_named(key: str, name: str, base: str | None, settings: DataSettings, spec: ColumnSpec) -> list[Table]:
    """The tables that the setting `key` names: a file, line-aligned files, all of a folder, or a glob's matches.

    A relative name is looked for in the folder `base` first.
    """
    name = _with_home(name)
    if not name:
        raise InputError(f"{key} is empty.\nGive a file, a folder or hf:ID.")
    is_relative = not paths.is_remote(name) and not Path(name).is_absolute()
    places = [paths.join(base, name), name] if base and is_relative else [name]
    for place in places:
        if tables := _tables_at(place, settings, spec):
            return tables
    tried = " or ".join(map(paths.shown, places))
    cause = f"{key}: there is no file or folder at {tried}."
    message = f"{cause}\nCheck the path."
    if key == "data.path":
        message += " For a dataset on the Hugging Face Hub, write hf:ID."
    raise with_outline(InputError(message), cause)


def _tables_at(place: str, settings: DataSettings, spec: ColumnSpec) -> list[Table]:
    """The tables of a file, a folder or a glob. Empty where there is nothing."""
    if table := table_at(place, settings, spec):
        return [table]
    if paths.is_folder(place):
        return [table for shards in Folder.at(place, settings, spec).shards.values() for table in shards]
    matches = (table_at(path, settings, spec) for path in paths.matching(place))
    tables = [table for table in matches if table is not None]
    partners = {path for table in tables for path in table.paths[1:]}
    return _distinct(table for table in tables if table.first_file not in partners)


def _distinct(tables: Iterable[Table]) -> list[Table]:
    return list({table.first_file: table for table in tables}.values())


def _is_hub_id(path: str) -> bool:
    return path.startswith("hf:") and not path.startswith("hf://")


def _folder_at(path: str, settings: DataSettings, spec: ColumnSpec, warnings: list[str]) -> Folder | None:
    """The folder or Hub dataset at the path, or None where the path is neither."""
    if _is_hub_id(path):
        return _hub_folder(path, settings, spec, warnings)
    if path and paths.is_folder(path):
        return Folder.at(path, settings, spec)
    return None


def _hub_folder(path: str, settings: DataSettings, spec: ColumnSpec, warnings: list[str]) -> Folder:
    """A Hub dataset as a folder whose names are its splits, without a test split that has no targets."""
    files, card_settings = hub_files(path.removeprefix("hf:"), settings)
    shards: dict[str, list[Table]] = {}
    for split, urls in files.items():
        tables: list[Table] = []
        for url in urls:
            if paths.is_archive(url):
                tables += tables_named("data.path", url, None, settings, spec)
            else:
                tables.append(Table((url,)))
        shards[split] = [replace(table, card_settings=card_settings) for table in tables]

    uses_its_test_split = {"train", "test"} <= set(shards) and not settings.test
    if spec.has_targets and uses_its_test_split and _is_unlabelled(shards["test"][0], settings, spec):
        warnings.append(f"{path}: its test split has no targets, so test rows are held out from its training split.")
        del shards["test"]
    return Folder(path, shards)


def _is_unlabelled(table: Table, settings: DataSettings, spec: ColumnSpec) -> bool:
    """Whether no row of the table has a target."""
    try:
        return not any(row.targets for row in read_rows(table, "test", settings, spec, ReadingLog()))
    except ColumnError:  # A mistake in the columns shows when the training split is read.
        return True


def _with_home(path: str) -> str:
    """The path with its `~/` expanded. A shell leaves the one in `--set data.test=~/test.csv` as it is."""
    return str(Path.home() / path[2:]) if path.startswith("~/") else path
