"""Which files hold which split."""

from pathlib import Path

from gistline_core.config import SPLITS, DataSettings
from gistline_core.data.readers import paths
from gistline_core.data.readers.columns import ColumnSpec
from gistline_core.data.readers.folders import UNSPLIT, Folder, table_at
from gistline_core.data.readers.hub import hub_files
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
    named = {split: name for split in SPLITS if (name := getattr(settings, split))}
    is_sample = settings.path is None and not named
    path = str(paths.SAMPLES / spec.sample) if is_sample else _expanded(settings.path or "")
    folder = _folder(path, settings, spec)
    base = path if folder and not _is_hub_id(path) else None
    listed = folder.shards if folder else {}
    tables = {
        split: listed.get(name) or _named(f"data.{split}", name, base, settings, spec) for split, name in named.items()
    }
    if folder:
        tables = folder.splits(tables, needed, warnings)
    elif path and "train" in tables:
        warnings.append(f"{paths.shown(path)} is not used, because data.train names the training data.")
    elif path or not tables:
        tables["train" if tables else UNSPLIT] = _named("data.path", path, None, settings, spec)
    return {split: tables[split] for split in (UNSPLIT, *SPLITS) if split in tables}


def _named(key: str, name: str, base: str | None, settings: DataSettings, spec: ColumnSpec) -> list[Table]:
    """What a setting names: a file, line-aligned files, or all the data in a folder."""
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
    hint = "For a dataset on the Hugging Face Hub, write hf:ID." if key == "data.path" else ""
    tried = " or ".join(map(paths.shown, places))
    raise InputError(f"{key}: there is no file or folder at {tried}.\nCheck the path. {hint}".strip())


def _is_hub_id(path: str) -> bool:
    return path.startswith("hf:") and not path.startswith("hf://")


def _folder(path: str, settings: DataSettings, spec: ColumnSpec) -> Folder | None:
    if _is_hub_id(path):
        splits = hub_files(path.removeprefix("hf:"), settings)
        return Folder(path, {split: [Table((url,)) for url in urls] for split, urls in splits.items()})
    return Folder.at(path, settings, spec) if path and paths.is_folder(path) else None


def _expanded(path: str) -> str:
    """A shell leaves the ~ in `--set data.test=~/test.csv` as it is."""
    return str(Path.home() / path[2:]) if path.startswith("~/") else path
