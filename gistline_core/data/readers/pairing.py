"""Files that belong together by their names, which differ in one word: `articles/1.txt` and `summaries/1.txt`."""

import re
from functools import cache
from itertools import islice

from gistline_core.config import DataSettings
from gistline_core.data.readers import paths
from gistline_core.data.readers.columns import ColumnSpec
from gistline_core.data.readers.documents import STORY, Documents
from gistline_core.data.readers.file_names import SPLIT_WORDS, split_named
from gistline_core.data.readers.formats import READERS, extension
from gistline_core.data.readers.tables import Table
from gistline_core.errors import InputError

_COMPARED_PAIRS = 10


def paired_tables(folder: str, names: list[str], settings: DataSettings, spec: ColumnSpec) -> dict[str, Table]:
    """Line-aligned files, or else the documents of each split, by a name that tells the split."""
    names = [name for name in names if extension(name) not in READERS]
    if stories := {name.removesuffix(STORY): {STORY: name} for name in names if name.endswith(STORY)}:
        return _documents(folder, stories, ("article", "highlights"))
    listing = "\n".join(names)
    for columns in spec.expected(settings) if spec.has_targets or settings.sources else ():
        if all(_word(column).search(listing) for column in columns):
            groups = _grouped(names, columns)
            if whole := {key: files for key, files in groups.items() if len(files) == len(columns)}:
                if not _are_line_aligned(folder, whole):
                    return _documents(folder, groups, columns)
                return {
                    files[columns[0]]: Table(tuple(paths.join(folder, files[column]) for column in columns), columns)
                    for files in whole.values()
                }
    return {}


def with_partners(path: str, settings: DataSettings, spec: ColumnSpec) -> Table | None:
    """The line-aligned files of which this one holds the sources."""
    for source, *others in spec.expected(settings) if spec.has_targets else ():
        if found := list(_word(source).finditer(path)):
            partners = [path[: found[-1].start()] + other + path[found[-1].end() :] for other in others]
            if all(map(paths.is_file, [path, *partners])):
                return Table((path, *partners), (source, *others))
    return None


@cache
def _word(column: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?<![^\W_])(?:{re.escape(column)}s?|{re.escape(column.removesuffix('y'))}ies)(?![^\W\d_])", re.I
    )


def _grouped(names: list[str], columns: tuple[str, ...]) -> dict[str, dict[str, str]]:
    """By what is left of a name without its extension and the last of these words."""
    groups: dict[str, dict[str, str]] = {}
    for name in names:
        if found := [(match.end(), match.start(), one) for one in columns for match in _word(one).finditer(name)]:
            end, start, column = max(found)
            key = re.sub(r"(\.[A-Za-z]+)+$", "", f"{name[:start]}*{name[end:]}")
            if (other := groups.setdefault(key, {}).setdefault(column, name)) != name:
                raise InputError(f"{other} and {name} would both be one document's {column}.\nRemove one of them.")
    return groups


def _are_line_aligned(folder: str, groups: dict[str, dict[str, str]]) -> bool:
    """A pair for each split is; and so are pairs whose files always have the same number of lines, above one."""

    def lines(name: str) -> int:
        with paths.local_copy(paths.join(folder, name)) as copy, copy.open("rb") as file:
            return sum(1 for _ in file)

    splits = [split_named(key) for key in groups]
    if len(groups) == 1 or (all(splits) and len(set(splits)) == len(splits)):
        return True
    counts = ({lines(name) for name in files.values()} for files in islice(groups.values(), _COMPARED_PAIRS))
    return len(groups) <= _COMPARED_PAIRS and all(len(found) == 1 and min(found) > 1 for found in counts)


def _documents(folder: str, groups: dict[str, dict[str, str]], columns: tuple[str, ...]) -> dict[str, Table]:
    """Only a folder named for a split, and nothing else, makes one: a document may be called `blood test`."""
    by_split: dict[str, dict[str, dict[str, str]]] = {}
    for key, files in groups.items():
        folders = (part.lower() for part in key.split("/")[:-1])
        split = next(
            (name for part in folders for name, word in SPLIT_WORDS.items() if word.fullmatch(part)), "documents"
        )
        by_split.setdefault(split, {})[re.sub(r"\*/|[/._-]?\*", "", key)] = files
    return {split: Documents((folder,), columns, files=files) for split, files in by_split.items()}
