"""A file for each document: paired with its summary's file, or a CNN/DailyMail story, which holds both."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from gistline_core.config import DataSettings
from gistline_core.data.readers import paths
from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.record import Record
from gistline_core.data.readers.tables import Opened, Table
from gistline_core.inference.records import MAX_CELL_CHARACTERS

STORY = ".story"
_MOST_WARNINGS = 5


@dataclass(frozen=True)
class Documents(Table):
    """Its one path is the folder."""

    files: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each document's id, the file of each column."""

    @property
    def first_file(self) -> str:
        return paths.join(self.paths[0], next(name for names in self.files.values() for name in names.values()))

    @contextmanager
    def opened(self, settings: DataSettings, expected: tuple[tuple[str, ...], ...], warnings: list[str]) -> Opened:
        folder = DataFile(self.name, Path(), settings, expected, warnings, own_columns=self.aligned_columns)
        yield folder, self._records(folder)

    def _records(self, folder: DataFile) -> Iterator[Record]:
        noted: list[str] = []
        for number, (document, names) in enumerate(self.files.items(), 1):
            cells = {column: self._text(name, folder.settings, noted) for column, name in names.items()}
            if list(names) == [STORY]:
                cells = _story(cells[STORY])
            elif len(names) < len(self.aligned_columns):
                noted.append(f"{self.name}: {next(iter(names.values()))} has no partner.")
            yield Record(number, {"id": document} | dict.fromkeys(self.aligned_columns, "") | cells)
        more = [f"{self.name}: and {len(noted) - _MOST_WARNINGS:,} more such."] * (len(noted) > _MOST_WARNINGS)
        folder.warnings += noted[:_MOST_WARNINGS] + more

    def _text(self, name: str, settings: DataSettings, warnings: list[str]) -> str:
        path = paths.join(self.paths[0], name)
        with (
            paths.local_copy(path) as copy,
            DataFile(paths.shown(path), copy, settings, (), warnings).text(None) as text,
        ):
            return text.read(MAX_CELL_CHARACTERS + 1).strip()


def _story(text: str) -> dict[str, str]:
    article, *highlights = map(str.strip, re.split(r"(?m)^@highlight\s*$", text))
    return {"article": article, "highlights": "\n".join(highlights)}
