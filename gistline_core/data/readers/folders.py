"""A folder's data files, matched to splits by their names."""

from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from gistline_core.config import SPLITS, DataSettings
from gistline_core.data.readers import paths
from gistline_core.data.readers.columns import ColumnSpec
from gistline_core.data.readers.extraction import read_rows
from gistline_core.data.readers.file_names import NOT_DATA, split_named, unsharded_name
from gistline_core.data.readers.formats import READERS, extension
from gistline_core.data.readers.llm_logs.files import LogKind, logs_among
from gistline_core.data.readers.pairing import aligned_files, paired_tables, with_partners
from gistline_core.data.readers.reading_log import ReadingLog
from gistline_core.data.readers.recorded_texts import RecordedTexts
from gistline_core.data.readers.tables import NAME_THE_PAIR, Table
from gistline_core.data.server_records import holds_only_records
from gistline_core.errors import InputError

UNSPLIT = "unsplit"
"""The split of a lone file, whose rows are still to be split."""
SHOWN_FILES = 10
_TEXT_EXTENSIONS = (".txt", ".text", ".raw", ".tokens")


def table_at(path: str, settings: DataSettings, spec: ColumnSpec) -> Table | None:
    """The table at a path: a file, or the line-aligned files that it is one of or the stem of. None for no file."""
    has_table_format = extension(paths.shown(path)) in READERS
    if not has_table_format and (files := aligned_files(path, settings, spec, paths.is_file)):
        return Table(tuple(files.values()), tuple(files))
    if not paths.is_file(path):
        return None
    if has_table_format or settings.separator:
        return Table((path,))
    return with_partners(path, settings, spec) or Table((path,))


@dataclass(frozen=True)
class Folder:
    """The tables in a folder, a zip file or a Hub dataset."""

    name: str
    shards: dict[str, list[Table]]
    """For each name, its one table or its numbered shards."""
    logs: dict[str, LogKind] = field(default_factory=dict)
    """What each file holds that is an LLM's log, by its path."""

    @classmethod
    def at(cls, path: str, settings: DataSettings, spec: ColumnSpec) -> "Folder":
        """The folder at a path. Its zip files are looked into only when it has no other data."""
        if holds_only_records(path):
            return cls(paths.shown(path), {"records": [RecordedTexts((path,))]})
        names = _data_names(path, paths.FOLDER_DEPTH)
        shards: dict[str, list[Table]] = {}
        for name, table in _tables_in(path, names, settings, spec).items():
            shards.setdefault(unsharded_name(name), []).append(table)
        files = {paths.join(path, name): name for name in names}
        logs = logs_among(files, settings, spec)
        if logs or not shards:  # Tools export logs into a folder for each day or batch.
            deeper = {paths.join(path, name): name for name in sorted({*_data_names(path, depth=None)} - {*names})}
            logs |= logs_among(deeper, settings, spec)
            other_logs = logs.keys() - {table.first_file for tables in shards.values() for table in tables}
            shards |= {name: [Table((file,))] for file, name in (files | deeper).items() if file in other_logs}
        if not shards:
            for archive in filter(paths.is_archive, names):
                zipped = cls.at(paths.join(path, archive), settings, spec)
                shards |= {f"{archive}/{name}": tables for name, tables in zipped.shards.items()}
                logs |= zipped.logs
        if not shards:
            all_names = _data_names(path, depth=None)
            contents = f", only:{_listing(all_names)}" if all_names else "."
            raise InputError(
                f"{paths.shown(path)} has no data files{contents}\n"
                f"gistline reads {', '.join(READERS)}, .txt and .story, also in a zip file.\n{NAME_THE_PAIR}"
            )
        return cls(paths.shown(path), shards, logs)

    def splits(
        self, given: dict[str, list[Table]], needed: tuple[str, ...], warnings: list[str]
    ) -> dict[str, list[Table]]:
        """The tables of each split: those `given` by the settings, and the others as the names here tell.

        A split in `needed` is refused when several names fit it, and the first of them also when none does.
        """
        taken = {_identity(table) for tables in given.values() for table in tables}
        free = [name for name, tables in self.shards.items() if taken.isdisjoint(map(_identity, tables))]
        if self.logs:
            return self._splits_with_logs(free, given, needed, warnings)
        if len(free) == 1 and not given:
            return {UNSPLIT: self.shards[free[0]]}
        if len(free) == 1 and "train" not in given and not split_named(free[0]):
            return given | {"train": self.shards[free[0]]}

        candidates: dict[str, list[str]] = {}
        for split in SPLITS:
            names = [name for name in free if split_named(name) == split]
            if names and split not in given:
                # A dataset's own `test` wins over its `ca_test`. A file never wins so, as its name has an extension.
                candidates[split] = [split] if split in names else names
        unclear = [split for split in needed if len(candidates.get(split, ())) > 1]
        if unclear:
            raise InputError("\n".join(self._request_to_choose(split, candidates[split]) for split in unclear))

        matched = {name for names in candidates.values() for name in names}
        unused = [name for name in free if name not in matched]
        if unused and needed[0] not in {*given, *candidates}:
            raise InputError(self._request_to_choose(needed[0], unused))
        if unused and needed == SPLITS:
            warnings.append(f"{self.name}: not used: {', '.join(_shortened(unused))}.")
        return given | {split: self.shards[names[0]] for split, names in candidates.items()}

    def _splits_with_logs(
        self, free: list[str], given: dict[str, list[Table]], needed: tuple[str, ...], warnings: list[str]
    ) -> dict[str, list[Table]]:
        """The splits of a folder with logs. All logs are for training, unless some file is named for training.

        A batch's results belong to no split: they follow their requests.
        """
        kinds = {name: self.logs.get(self.shards[name][0].first_file) for name in free}
        requests = [name for name in free if kinds[name] not in (None, LogKind.BATCH_RESULTS)]
        others = {name: self.shards[name] for name in free if not kinds[name]}
        if not (requests or others or given):
            return {UNSPLIT: self.shards[free[0]]}

        names_splits = "train" in given or any(split_named(name) == "train" for name in [*requests, *others])
        has_own_training = any(split_named(name) == "train" for name in others)
        of_logs: dict[str, list[Table]] = {}
        for name in requests:
            split = (split_named(name) if names_splits else None) or "train"
            if split in given or (split == "train" and has_own_training):
                others[name] = self.shards[name]
            else:
                of_logs.setdefault(split, []).extend(self.shards[name])

        if of_logs and needed != SPLITS:  # Without a test split, the logs are tested on.
            needed = (next(iter(of_logs)), "test")
        splits = Folder(self.name, others).splits(given | of_logs, needed, warnings)
        return {UNSPLIT: splits["train"]} if list(splits) == ["train"] and not given else splits

    def _request_to_choose(self, split: str, names: list[str]) -> str:
        message = (
            f"{self.name}: cannot tell which file is the {split} split. The candidates are:{_listing(names)}\n"
            f"Choose with --set data.{split}=FILE, or several with a list or a pattern such as '*.csv'."
        )
        if all(extension(name) == ".txt" for name in names):
            message += f"\n{NAME_THE_PAIR}"
        return message


def _data_names(folder: str, depth: int | None) -> list[str]:
    return [name for name in paths.names_in(folder, depth) if not NOT_DATA.search(name)]


def _document_names(folder: str) -> list[str]:
    """The files at any depth that may be documents. In a subfolder, `notice.txt` is one, and a readme is not."""
    names = paths.names_in(folder, depth=None)
    return [name for name in names if not NOT_DATA.search(name) or ("/" in name and "readme" not in name.lower())]


def _has_rows(table: Table, settings: DataSettings, spec: ColumnSpec) -> bool:
    """Whether a table has several rows in the columns that the job needs, unlike a `metadata.json`."""
    try:
        return len(list(islice(read_rows(table, UNSPLIT, settings, spec, ReadingLog()), 2))) == 2
    except InputError:
        return False


def _tables_in(folder: str, names: list[str], settings: DataSettings, spec: ColumnSpec) -> dict[str, Table]:
    """The tables that a folder's files make, each by a name that tells its split."""
    existing = set(names)
    tables: dict[str, Table] = {}
    text_files: dict[str, Table] = {}
    for name in names:
        if extension(name) in READERS:
            tables[name] = Table((paths.join(folder, name),))
        elif files := aligned_files(name, settings, spec, existing.__contains__):
            first_name = next(iter(files.values()))
            tables[first_name] = Table(tuple(paths.join(folder, file) for file in files.values()), tuple(files))
        elif extension(name) in _TEXT_EXTENSIONS:
            text_files[name] = Table((paths.join(folder, name),))

    subfolders = {name.partition("/")[0] for name in names if "/" in name}
    sources_are_folders = bool(settings.sources) and set(settings.sources) <= subfolders
    paired = paired_tables(folder, _document_names(folder), settings, spec)
    if paired and (sources_are_folders or not any(_has_rows(table, settings, spec) for table in tables.values())):
        return paired
    if tables and spec.has_targets:  # Beside tables, a text file is a note, unless the task reads plain text.
        return tables
    return tables | text_files


def _identity(table: Table) -> str:
    """A key that is the same for a table however its path is spelt."""
    path = table.first_file
    return path if paths.is_remote(path) else str(Path(path).resolve())


def _shortened(names: list[str]) -> list[str]:
    """The first names, and a count of the rest."""
    first_names = [paths.printable(name) for name in names[:SHOWN_FILES]]
    if len(names) <= SHOWN_FILES:
        return first_names
    return [*first_names, f"and {len(names) - SHOWN_FILES:,} more"]


def _listing(names: list[str]) -> str:
    return "".join(f"\n  {name}" for name in _shortened(names))
