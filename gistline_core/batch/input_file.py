"""The rows to predict for, with all their cells."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import xxhash

from gistline_core.config import DataSettings
from gistline_core.data.cleaning import has_broken_unicode
from gistline_core.data.readers import ColumnSpec, ReadingLog, Row, find_splits, read_rows
from gistline_core.errors import InputError


@dataclass(frozen=True)
class Contents:
    rows: int
    columns: list[str]
    fingerprint: str


class InputFile:
    """A file, or of a folder its test split. It can be read any number of times."""

    def __init__(self, settings: DataSettings, spec: ColumnSpec) -> None:
        self.settings, self.spec, self.reading = settings, spec.sources_only(), ReadingLog()
        found = find_splits(settings, spec if settings.target else self.spec, self.reading.warnings, test_only=True)
        self.tables = found["test"]

    def rows(self, reading: ReadingLog | None = None) -> Iterator[Row]:
        for table in self.tables:
            yield from read_rows(table, "test", self.settings, self.spec, reading or ReadingLog())

    def scan(self) -> Contents:
        """Reads it all once, so that a fault in the last row shows before the first prediction."""
        digest, columns, count = xxhash.xxh3_128(), dict[str, None](), 0
        for row in self.rows(self.reading):
            if has_broken_unicode(row.source):
                raise InputError(f"{row.file}, line {row.line}: the text has broken Unicode. Mend it.")
            digest.update(json.dumps(row.source).encode())
            columns |= dict.fromkeys(row.columns)
            count += 1
        return Contents(count, list(columns), digest.hexdigest())
