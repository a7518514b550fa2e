"""Tables whose columns lie in separate files, which belong together by their names.

In line-aligned files, such as `train.en` and `train.de`, a line is a cell. Among documents, such as `articles/1.txt`
and `summaries/1.txt`, a file is a cell. A CNN/DailyMail story is a document that holds both of its cells.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from gistline_core.config import DataSettings
from gistline_core.data.readers import paths
from gistline_core.data.readers.columns import ColumnSpec
from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.file_names import split_named, split_of_folder
from gistline_core.data.readers.formats import READERS, extension
from gistline_core.data.readers.record import Record
from gistline_core.data.readers.tables import Opened, Table
from gistline_core.errors import InputError
from gistline_core.inference.records import MAX_CELL_CHARACTERS

STORY = ".story"
_MAX_LINE_ALIGNED_PAIRS = 10
_MAX_WARNINGS = 5
_EXTENSION = re.compile(r"(\.[a-z]+|\.[A-Z]+)?(\.gz)?$")

FileGroups = dict[str, dict[str, str]]
"""For each group of files that belong together, the file of each column."""


@dataclass(frozen=True)
class Documents(Table):
    """A table with a row for each document. Its one path is the folder."""

    files: FileGroups = field(default_factory=dict)
    """By the document's id."""

    @property
    def first_file(self) -> str:
        """The path of the first document's first file."""
        first_name = next(name for names in self.files.values() for name in names.values())
        return paths.join(self.paths[0], first_name)

    @contextmanager
    def opened(self, settings: DataSettings, expected: tuple[tuple[str, ...], ...], warnings: list[str]) -> Opened:
        """A `DataFile` that stands for the folder, and a record for each document."""
        folder = DataFile(self.name, Path(), settings, expected, warnings, own_columns=self.aligned_columns)
        yield folder, self._records(folder)

    def _records(self, folder: DataFile) -> Iterator[Record]:
        unpaired: list[str] = []
        for number, (document_id, names) in enumerate(self.files.items(), 1):
            cells = {column: self._text(name, folder.settings) for column, name in names.items()}
            if list(names) == [STORY]:
                cells = _story_cells(cells[STORY])
            elif len(names) < len(self.aligned_columns):
                unpaired.append(next(iter(names.values())))
            yield Record(number, {"id": paths.printable(document_id)} | dict.fromkeys(self.aligned_columns, "") | cells)
        for name in unpaired[:_MAX_WARNINGS]:
            folder.warn(f"{paths.printable(name)} has no partner.")
        if len(unpaired) > _MAX_WARNINGS:
            folder.warn(f"{len(unpaired):,} files in all have no partner.")

    def _text(self, name: str, settings: DataSettings) -> str:
        path = paths.join(self.paths[0], name)
        with paths.local_copy(path) as copy, DataFile(paths.shown(path), copy, settings).text(newline=None) as text:
            return text.read(MAX_CELL_CHARACTERS + 1).strip()


def aligned_files(
    name: str, settings: DataSettings, spec: ColumnSpec, exists: Callable[[str], bool]
) -> dict[str, str] | None:
    """The file of each column, for line-aligned files that differ in their ending. None where there are none.

    The name is that of one of the files (`train.en`), or their common stem (`train`).
    """
    for endings in _aligned_endings(settings, spec):
        any_ending = "|".join(map(re.escape, endings.values()))
        match = re.search(rf"\.(?:{any_ending})(?P<suffix>(\.txt)?(\.gz)?)$", name)
        stem = name[: match.start()] if match else name
        suffix = match["suffix"] if match else ""
        files = {column: f"{stem}.{ending}{suffix}" for column, ending in endings.items()}
        if (match or not exists(name)) and all(map(exists, files.values())):
            return files
    return None


def with_partners(path: str, settings: DataSettings, spec: ColumnSpec) -> Table | None:
    """The line-aligned files whose sources are at this path, such as `src-train.txt`. None without partners."""
    if not spec.has_targets:
        return None
    for source, *others in spec.expected(settings):
        matches = list(_column_word(source).finditer(path))
        if not matches:
            continue
        start, end = matches[-1].span()
        partners = [path[:start] + column + path[end:] for column in others]
        if all(map(paths.is_file, [path, *partners])):
            return Table((path, *partners), (source, *others))
    return None


def paired_tables(folder: str, names: list[str], settings: DataSettings, spec: ColumnSpec) -> dict[str, Table]:
    """The tables that a folder's files make when their names differ in one word. Empty where none do.

    They are line-aligned files, or else the documents of each split. Each key is a name that tells the split.
    """
    names = [name for name in names if extension(name) not in READERS]
    stories = {name.removesuffix(STORY): {STORY: name} for name in names if name.endswith(STORY)}
    if stories:
        return _documents_by_split(folder, stories, ("article", "highlights"))
    if not spec.has_targets and not settings.sources:
        return {}

    listing = "\n".join(names)
    for columns in spec.expected(settings):
        if not all(_column_word(column).search(listing) for column in columns):
            continue
        # A name may have a second column word, as in `articles/Executive summary.txt` or `articles/1/summary.txt`.
        groupings = [_grouped(names, columns, word_index) for word_index in (-1, 0)]
        groups = max(groupings, key=lambda grouping: len(_complete(grouping, columns)))
        complete = _complete(groups, columns)
        if not complete:
            continue
        if not _are_line_aligned(folder, complete):
            return _documents_by_split(folder, groups, columns)
        return {
            files[columns[0]]: Table(tuple(paths.join(folder, files[column]) for column in columns), columns)
            for files in complete.values()
        }
    return {}


def _aligned_endings(settings: DataSettings, spec: ColumnSpec) -> list[dict[str, str]]:
    """The ways in which line-aligned files may be named, best first. Each gives the file ending of each column."""
    if not spec.has_targets:
        return [{name: name for name in settings.sources}] if settings.sources else []
    usual_endings = [("source", "target"), ("src", "tgt")]
    if not settings.sources or not settings.targets:
        return [{ending: ending for ending in pair} for pair in usual_endings]
    columns = (*settings.sources, *settings.targets)
    return [dict(zip(columns, endings, strict=False)) for endings in (columns, *usual_endings)]


@cache
def _column_word(column: str) -> re.Pattern[str]:
    """A pattern for the column's name, or its plural, as a word of a path."""
    spellings = f"{re.escape(column)}s?|{re.escape(column.removesuffix('y'))}ies"
    return re.compile(rf"(?<![^\W_])(?:{spellings})(?![^\W\d_])", re.IGNORECASE)


def _complete(groups: FileGroups, columns: tuple[str, ...]) -> FileGroups:
    return {key: files for key, files in groups.items() if len(files) == len(columns)}


def _grouped(names: list[str], columns: tuple[str, ...], word_index: int) -> FileGroups:
    """The files in groups. A group's key is its names without the extension, and with `*` for one column word."""
    groups: FileGroups = {}
    for name in names:
        mentions = [
            (match.end(), match.start(), column) for column in columns for match in _column_word(column).finditer(name)
        ]
        if not mentions:
            continue
        end, start, column = sorted(mentions)[word_index]
        key = _EXTENSION.sub("", f"{name[:start]}*{name[end:]}")
        files = groups.setdefault(key, {})
        if column in files:
            both = paths.printable(f"{files[column]} and {name}")
            raise InputError(f"{both} would both be one document's {column}.\nRemove one of them.")
        files[column] = name
    return groups


def _are_line_aligned(folder: str, groups: FileGroups) -> bool:
    """Whether the groups are line-aligned files (True) or documents (False).

    One group is line-aligned, as is one for each split. So are a few whose files agree in having several lines.
    """
    splits = [split_named(key) for key in groups]
    if len(groups) == 1 or (all(splits) and len(set(splits)) == len(splits)):
        return True
    if len(groups) > _MAX_LINE_ALIGNED_PAIRS:
        return False
    for files in groups.values():
        line_counts = {_line_count(paths.join(folder, name)) for name in files.values()}
        if len(line_counts) > 1 or min(line_counts) <= 1:
            return False
    return True


def _line_count(path: str) -> int:
    with paths.local_copy(path) as copy, copy.open("rb") as file:
        return sum(1 for _ in file)


def _documents_by_split(folder: str, groups: FileGroups, columns: tuple[str, ...]) -> dict[str, Table]:
    """A table for each split's documents, and one named `documents` for those of no split."""
    by_split: dict[str, FileGroups] = {}
    for key, files in groups.items():
        split = split_of_folder(key) or "documents"  # Not by the file's name: a document may be called `blood test`.
        document_id = re.sub(r"\*/|[/._-]?\*", "", key)
        by_split.setdefault(split, {})[document_id] = files
    return {split: Documents((folder,), columns, files=files) for split, files in by_split.items()}


def _story_cells(text: str) -> dict[str, str]:
    """The article of a CNN/DailyMail story, and its highlights on a line each."""
    article, *highlights = map(str.strip, re.split(r"(?m)^@highlight\s*$", text))
    return {"article": article, "highlights": "\n".join(highlights)}
