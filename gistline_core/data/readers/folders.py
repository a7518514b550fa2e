"""A folder's data files, matched to splits by their names."""

from dataclasses import dataclass
from pathlib import Path

from gistline_core.config import SPLITS, DataSettings
from gistline_core.data.readers import paths
from gistline_core.data.readers.columns import ColumnSpec
from gistline_core.data.readers.file_names import NOT_DATA, aligned_files, split_named, unsharded_name
from gistline_core.data.readers.formats import READERS, extension
from gistline_core.data.readers.pairing import paired_tables, with_partners
from gistline_core.data.readers.tables import NAME_THE_PAIR, Table
from gistline_core.errors import InputError

UNSPLIT = "unsplit"
SHOWN_FILES = 10


def table_at(path: str, settings: DataSettings, spec: ColumnSpec) -> Table | None:
    is_table = extension(paths.shown(path)) in READERS
    if not is_table and (files := aligned_files(path, settings, spec, paths.is_file)):
        return Table(tuple(files.values()), tuple(files))
    if not paths.is_file(path):
        return None
    return (not is_table and not settings.separator and with_partners(path, settings, spec)) or Table((path,))


@dataclass(frozen=True)
class Folder:
    name: str
    shards: dict[str, list[Table]]
    """A table, or the shards of one, by name."""

    @classmethod
    def at(cls, path: str, settings: DataSettings, spec: ColumnSpec) -> "Folder":
        names = [name for name in paths.names_in(path) if not NOT_DATA.search(name)]
        exists = set(names).__contains__
        tables, text_files = {}, {}
        for name in names:
            if extension(name) in READERS:
                tables[name] = Table((paths.join(path, name),))
            elif files := aligned_files(name, settings, spec, exists):
                located = tuple(paths.join(path, file) for file in files.values())
                tables[next(iter(files.values()))] = Table(located, tuple(files))
            elif extension(name) in (".txt", ".text", ".raw", ".tokens"):
                text_files[name] = Table((paths.join(path, name),))
        folders = {name.partition("/")[0] for name in names if "/" in name}
        if not tables or (settings.sources and set(settings.sources) <= folders):
            everything = [name for name in paths.names_in(path, depth=None) if not NOT_DATA.search(name)]
            if paired := paired_tables(path, everything, settings, spec):
                tables, text_files = paired, {}
        # Beside tables, a text file is a note, unless the task reads plain text.
        if not tables or not spec.has_targets:
            tables |= text_files
        shards: dict[str, list[Table]] = {}
        for name, table in tables.items():
            shards.setdefault(unsharded_name(name), []).append(table)
        for archive in [] if tables else filter(paths.is_archive, names):
            inner = cls.at(paths.join(path, archive), settings, spec).shards
            shards |= {f"{archive}/{name}": parts for name, parts in inner.items()}
        if not shards:
            raise InputError(
                f"{paths.shown(path)} has no data files{', only:' if everything else '.'}{_listed(everything)}\n"
                f"gistline reads {', '.join(READERS)}, .txt and .story, also in a zip file.\n{NAME_THE_PAIR}"
            )
        return cls(paths.shown(path), shards)

    def splits(
        self, given: dict[str, list[Table]], needed: tuple[str, ...], warnings: list[str]
    ) -> dict[str, list[Table]]:
        """Adds what the names say to the splits that the settings give."""
        taken = {_identity(table) for tables in given.values() for table in tables}
        free = [name for name, tables in self.shards.items() if taken.isdisjoint(map(_identity, tables))]
        if len(free) == 1 and not (given and ("train" in given or split_named(free[0]))):
            return given | {"train" if given else UNSPLIT: self.shards[free[0]]}

        found = {split: [name for name in free if split_named(name) == split] for split in SPLITS}
        # A dataset's own `test` wins over its `ca_test`. A file's name has an extension, and leaves the question open.
        found = {
            split: [split] if split in names else names
            for split, names in found.items()
            if names and split not in given
        }
        if unclear := [split for split in needed if len(found.get(split, ())) > 1]:
            raise InputError("\n".join(self._candidates(split, found[split]) for split in unclear))
        unused = [name for name in free if name not in found.get(split_named(name) or "", ())]
        if unused and needed[0] not in {*given, *found}:
            raise InputError(self._candidates(needed[0], unused))
        if unused and needed == SPLITS:
            warnings.append(f"{self.name}: not used: {', '.join(_first(unused))}.")
        return given | {split: self.shards[names[0]] for split, names in found.items()}

    def _candidates(self, split: str, names: list[str]) -> str:
        return (
            f"{self.name}: cannot tell which file is the {split} split. The candidates are:{_listed(names)}\n"
            f"Choose with --set data.{split}=FILE, or several with a list or a pattern such as '*.csv'."
            + f"\n{NAME_THE_PAIR}"
            * all(extension(name) == ".txt" for name in names)
        )


def _identity(table: Table) -> str:
    path = table.first_file
    return path if paths.is_remote(path) else str(Path(path).resolve())


def _first(names: list[str]) -> list[str]:
    more = len(names) - SHOWN_FILES
    return [*names[:SHOWN_FILES], f"and {more:,} more"] if more > 0 else names


def _listed(names: list[str]) -> str:
    return "".join(f"\n  {name}" for name in _first(names))
