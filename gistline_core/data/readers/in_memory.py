"""Data that a Python caller holds: a DataFrame, a `datasets.Dataset` or `DatasetDict`, or a list of dicts."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gistline_core.config import DataSettings
from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.file_names import split_named
from gistline_core.data.readers.record import Record, jsonable
from gistline_core.data.readers.tables import Opened, Table
from gistline_core.errors import InputError
from gistline_core.inference.records import records_of


@dataclass(frozen=True)
class RecordList(Table):
    """A table of records in memory. Its one path is its name in messages."""

    records: Sequence[Mapping[str, Any]] = ()

    @contextmanager
    def opened(self, settings: DataSettings, expected: tuple[tuple[str, ...], ...], warnings: list[str]) -> Opened:
        """A `DataFile` that stands for the list, and its records, numbered from 1."""
        records = (Record(number, jsonable(dict(cells))) for number, cells in enumerate(self.records, 1))
        yield DataFile(self.name, Path(), settings, expected, warnings), records


def save_as_files(data: Any, folder: Path) -> Path:
    """Writes the data into the folder as JSON Lines, and returns the file, or for a mapping of splits the folder.

    Steps read files, wherever they run.
    """
    if not isinstance(data, Mapping):
        return _save(data, folder / "data.jsonl")
    are_file_names = all(isinstance(name, str) and re.fullmatch(r"[\w.-]+", name) for name in data)
    if not are_file_names or not any(map(split_named, data)):
        raise InputError(
            "If the data is a mapping, its keys must name its splits: train, validation and test.\n"
            "To give columns, use a DataFrame."
        )
    for name, rows in data.items():
        _save(rows, folder / f"{name}.jsonl")
    return folder


def _save(rows: Any, path: Path) -> Path:
    """Writes the rows as JSON Lines, and returns the path."""
    with path.open("w") as file:
        file.writelines(json.dumps(jsonable(record)) + "\n" for record in records_of(rows))
    return path
