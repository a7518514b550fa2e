"""Finds and reads data in which rows, or whole tables, have no summaries. A teacher can write those."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path, PurePosixPath

from gistline_core.config import SPLITS, DataSettings
from gistline_core.data.readers import ColumnSpec, Origin, ReadingLog, Row, Table, paths, read_rows
from gistline_core.data.readers.columns import ColumnError
from gistline_core.data.readers.discovery import find_splits, find_tables
from gistline_core.data.readers.file_names import NOT_DATA, split_called, split_of_folder
from gistline_core.data.readers.folders import UNSPLIT
from gistline_core.data.readers.formats import READERS, extension
from gistline_core.data.readers.pairing import Documents, FileGroups, paired_tables
from gistline_core.errors import InputError

USE_A_TEACHER = "If the texts have no summaries, a teacher can write them: add --teacher to a training, or use `label`."
_DOCUMENT_EXTENSIONS = (".txt", ".text", ".md")


def find_texts(settings: DataSettings, spec: ColumnSpec, warnings: list[str]) -> dict[str, list[Table]]:
    """The tables of each split, as `find_tables` gives them. In a folder of text files, each file is also a row."""
    documents = documents_in(settings, spec)
    if not documents:
        return find_tables(settings, spec, warnings)
    tables = dict(documents)
    if settings.validation or settings.test:
        tables |= find_tables(settings.model_copy(update={"path": None}), spec, warnings)
    return {split: tables[split] for split in (UNSPLIT, *SPLITS) if split in tables}


def documents_in(settings: DataSettings, spec: ColumnSpec) -> dict[str, list[Table]]:
    """The table of each split, if `data.path` is a folder of text files and nothing else that is data. Else empty."""
    folder = settings.path
    if not folder or settings.train or settings.separator or folder.startswith("hf:") or not paths.is_folder(folder):
        return {}
    names = [name for name in paths.names_in(folder, depth=None) if not NOT_DATA.search(name)]
    documents = [name for name in names if extension(name) in _DOCUMENT_EXTENSIONS]
    hold_lines = all(split_called(PurePosixPath(name).stem) for name in documents)  # such as train.txt
    if len(documents) < 2 or hold_lines or any(extension(name) in READERS for name in names):
        return {}
    if paired_tables(folder, names, settings, spec):
        return {}

    by_split: dict[str, FileGroups] = {}
    for name in documents:
        by_split.setdefault(split_of_folder(name) or UNSPLIT, {})[name] = {"text": name}
    return {split: [Documents((folder,), ("text",), files=files)] for split, files in by_split.items()}


def find_pairs(
    settings: DataSettings, spec: ColumnSpec, warnings: list[str], test_only: bool = False
) -> dict[str, list[Table]]:
    """The tables of each split, as `find_splits` gives them. For a folder of texts, its error suggests a teacher."""
    try:
        return find_splits(settings, spec, warnings, test_only)
    except InputError as error:
        if spec.has_targets and documents_in(settings, spec):
            suggesting_a_teacher(error, spec)
        raise


def read_texts(
    table: Table, split: str, settings: DataSettings, spec: ColumnSpec, reading: ReadingLog
) -> Iterator[Row]:
    """Every row of a table that need not have a column of targets. A row without any waits for a teacher's.

    So does a logged request whose answer was cut off, was refused, failed or is missing.
    """
    try:
        rows = _started(read_rows(table, split, settings, replace(spec, targets_are_optional=True), reading))
    except InputError as error:
        if not _may_lack_targets(table, error) or Path(table.first_file).is_fifo():  # a pipe cannot be read again
            raise
        rows = read_rows(table, split, settings, spec.sources_only(), reading)
    return (row if row.targets else row._replace(origin=Origin.TEACHER) for row in rows)


def read_pairs(
    table: Table, split: str, settings: DataSettings, spec: ColumnSpec, reading: ReadingLog
) -> Iterator[Row]:
    """Every row of a table, as `read_rows` gives them. For a table of texts, its error suggests a teacher."""
    try:
        return _started(read_rows(table, split, settings, spec, reading))
    except InputError as error:
        if _may_lack_targets(table, error) and not settings.targets:
            suggesting_a_teacher(error, spec)
        raise


def _started(rows: Iterator[Row]) -> Iterator[Row]:
    """The same rows, of which the first has been read. So an error about their columns is raised here."""
    return chain(list(islice(rows, 1)), rows)


def _may_lack_targets(table: Table, error: InputError) -> bool:
    """Whether an error at the start of a table may only mean that it holds nothing but texts."""
    return isinstance(error, ColumnError) or (len(table.paths) == 1 and extension(table.name) not in READERS)


def check_targets_were_found(settings: DataSettings, spec: ColumnSpec, reading: ReadingLog) -> None:
    """Raises InputError if no table has the unusual column that `data.target` names, since it is probably mistyped."""
    usual = {target for _, target in spec.usual_names}
    if not usual.issuperset(settings.targets) and not any(file.targets for file in reading.files):
        raise InputError(
            f"{reading.files[0].name} has no column {', '.join(map(repr, settings.targets))}.\n"
            "Check data.target, or leave it out if no row has a summary."
        )


def suggesting_a_teacher(error: InputError, spec: ColumnSpec) -> InputError:
    """The error, which now ends with `USE_A_TEACHER` if the data is for a summarizer."""
    if spec.targets_are_shorter:
        error.args = (f"{error}\n{USE_A_TEACHER}",)
    return error
