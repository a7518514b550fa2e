"""Files as tables of records, whatever their format or place."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from gistline_core.config.data import DataSettings
from gistline_core.data import storage
from gistline_core.data.datafile import DataFile
from gistline_core.data.formats import READERS, Reader, aligned, delimited, extension, plain
from gistline_core.data.record import Record
from gistline_core.errors import InputError

NOT_TEXT = {".xls", ".xlsb", ".ods", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".pkl", ".pickle"}


@dataclass(frozen=True)
class Table:
    """One file, or line-aligned files that are a column each."""

    paths: tuple[str, ...]
    aligned_columns: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return " + ".join(map(storage.shown, self.paths))

    def records(
        self, settings: DataSettings, expected: tuple[tuple[str, ...], ...], warnings: list[str]
    ) -> Iterator[Record]:
        """All records, with those that are no data. `expected` has the sets of column names to hope for."""
        with ExitStack() as stack:
            copies = (stack.enter_context(storage.local_copy(path)) for path in self.paths)
            files = [
                DataFile(storage.shown(path), copy, settings, expected, warnings)
                for path, copy in zip(self.paths, copies, strict=True)
            ]
            if self.aligned_columns:
                yield from aligned.read(dict(zip(self.aligned_columns, files, strict=True)))
            else:
                yield from _reader(files[0])(files[0])


def read_records(
    path: str,
    settings: DataSettings,
    expected: tuple[tuple[str, ...], ...] = (),
    warnings: list[str] | None = None,
) -> Iterator[Record]:
    """Each row of a file with all its cells. A line of plain text has the one cell `text`."""
    if storage.is_folder(path):
        raise InputError(f"{storage.shown(path)} is a folder.\nName one of its files.")
    expected = ((settings.source,),) if settings.source else expected
    records = Table((path,)).records(settings, expected, [] if warnings is None else warnings)
    return (record for record in records if not record.left_out)


def _reader(file: DataFile) -> Reader:
    suffix = extension(file.name)
    if suffix in READERS:
        return READERS[suffix]
    needs_columns = any(len(columns) > 1 for columns in file.expected)
    if file.settings.separator or (needs_columns and suffix == ".txt"):  # As Excel saves tab-separated text.
        return delimited.read
    if needs_columns or suffix in NOT_TEXT:
        raise file.error(
            None,
            f"gistline does not read {suffix} files as a table" if suffix else "the name has no extension",
            f"Use one of {', '.join(READERS)}. For line-aligned files such as train.en and train.de, "
            "name the languages: --set data.source=en --set data.target=de.",
        )
    return plain.read
