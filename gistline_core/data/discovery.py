"""Which files hold which split."""

from pathlib import Path

from gistline_core.config.data import DataSettings
from gistline_core.data import storage
from gistline_core.data.folders import UNSPLIT, Folder, table_at
from gistline_core.data.hub import hub_files
from gistline_core.data.rows import SPLITS
from gistline_core.data.shape import Shape
from gistline_core.data.tables import Table
from gistline_core.errors import InputError


def tables_to_train(settings: DataSettings, shape: Shape, warnings: list[str]) -> dict[str, list[Table]]:
    tables = find_tables(settings, shape, warnings)
    if "train" not in tables and UNSPLIT not in tables:
        raise _missing("train", tables)
    return tables


def tables_to_test(settings: DataSettings, shape: Shape, warnings: list[str]) -> list[Table]:
    tables = find_tables(settings, shape, warnings, needed=("test",))
    if "test" not in tables and len(tables) > 1:
        raise _missing("test", tables)
    return tables.get("test") or next(iter(tables.values()))


def find_tables(
    settings: DataSettings, shape: Shape, warnings: list[str], needed: tuple[str, ...] = SPLITS
) -> dict[str, list[Table]]:
    """The tables of each split that the user has. A lone file is UNSPLIT."""
    named = {split: name for split in SPLITS if (name := getattr(settings, split))}
    is_sample = settings.path is None and not named
    path = str(storage.SAMPLES / shape.sample) if is_sample else _expanded(settings.path or "")
    folder = _folder(path, settings, shape)
    base = path if folder and not _is_hub_id(path) else None
    listed = folder.wholes if folder else {}
    tables = {
        split: listed.get(name) or _named(f"data.{split}", name, base, settings, shape) for split, name in named.items()
    }
    if folder:
        tables = folder.splits(tables, needed, warnings)
    elif path and "train" in tables:
        warnings.append(f"{storage.shown(path)} is not used, because data.train names the training data.")
    elif path or not tables:
        tables["train" if tables else UNSPLIT] = _named("data.path", path, None, settings, shape)
    return {split: tables[split] for split in (UNSPLIT, *SPLITS) if split in tables}


def _named(key: str, name: str, base: str | None, settings: DataSettings, shape: Shape) -> list[Table]:
    """What a setting names: a file, line-aligned files, or all the data in a folder."""
    name = _expanded(name)
    if not name:
        raise InputError(f"{key} is empty.\nGive a file, a folder or hf:ID.")
    is_relative = not storage.is_remote(name) and not Path(name).is_absolute()
    places = [storage.join(base, name), name] if base and is_relative else [name]
    for place in places:
        if table := table_at(place, settings, shape):
            return [table]
        if storage.is_folder(place):
            return [table for whole in Folder.at(place, settings, shape).wholes.values() for table in whole]
    hint = "For a dataset on the Hugging Face Hub, write hf:ID." if key == "data.path" else ""
    tried = " or ".join(map(storage.shown, places))
    raise InputError(f"{key}: there is no file or folder at {tried}.\nCheck the path. {hint}".strip())


def _is_hub_id(path: str) -> bool:
    return path.startswith("hf:") and not path.startswith("hf://")


def _folder(path: str, settings: DataSettings, shape: Shape) -> Folder | None:
    if _is_hub_id(path):
        splits = hub_files(path.removeprefix("hf:"), settings)
        return Folder(path, {split: [Table((url,)) for url in urls] for split, urls in splits.items()})
    return Folder.at(path, settings, shape) if path and storage.is_folder(path) else None


def _expanded(path: str) -> str:
    """A shell leaves the ~ in `--set data.test=~/test.csv` as it is."""
    return str(Path.home() / path[2:]) if path.startswith("~/") else path


def _missing(split: str, tables: dict[str, list[Table]]) -> InputError:
    found = "".join(f"\n  {name}: {parts[0].name}" for name, parts in tables.items())
    return InputError(f"There is no {split} split, only:{found}\nName its file: --set data.{split}=FILE.")
