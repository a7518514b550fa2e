"""A server's record folder as a table, for when it is given as the data."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gistline_core.config import DataSettings
from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.origin import WRITTEN_BY
from gistline_core.data.readers.record import Record
from gistline_core.data.readers.tables import Opened, Table
from gistline_core.data.server_records import Answer, Entry, TeacherLabel, files_of, oldest_first, read_records
from gistline_core.data.source_hashes import source_key
from gistline_core.errors import InputError


@dataclass(frozen=True)
class RecordedTexts(Table):
    """A row for each text that a server was sent. Its target is the fallback's answer, and never the model's own."""

    @contextmanager
    def opened(self, settings: DataSettings, expected: tuple[tuple[str, ...], ...], warnings: list[str]) -> Opened:
        """A `DataFile` that stands for the folder, and its records. Raises InputError if it lacks needed targets."""
        folder = Path(self.first_file)
        if any(len(columns) > 1 for columns in expected) and not files_of(folder, TeacherLabel):
            raise InputError(
                f"{self.name} holds a server's records, but no answers from a fallback that could serve as targets.\n"
                f"To train on its corrections, give your data as --data, and add --set data.corrections={self.name}."
            )
        yield DataFile(self.name, folder, settings, expected, warnings), _records(folder)


def _records(folder: Path) -> Iterator[Record]:
    """A record for each different text: first those that have a label, with their latest one, and then the others."""
    labelled = {source_key(entry[0].source): entry for entry in oldest_first(folder, TeacherLabel)}
    for label, path, line in labelled.values():
        yield _record(label, path, line)

    seen = set(labelled)
    for path in files_of(folder, Answer):
        for line, answer in read_records(path, Answer):
            if (key := source_key(answer.source)) not in seen:
                seen.add(key)
                yield _record(answer, path, line)


def _record(entry: Entry, path: Path, line: int) -> Record:
    """The row for a label, or for an answer, which gives it no target."""
    target, writer = (entry.target, entry.written_by) if isinstance(entry, TeacherLabel) else (None, None)
    return Record(line, {"id": entry.id, "source": entry.source, "target": target, WRITTEN_BY: writer}, file=str(path))
