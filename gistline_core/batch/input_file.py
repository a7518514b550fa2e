"""The rows to predict for, with all their cells."""

import json
from collections.abc import Iterator, Mapping
from typing import IO, Any

import xxhash
from pydantic import BaseModel

from gistline_core.batch import spool
from gistline_core.batch.spool import chunks
from gistline_core.config import DataSettings
from gistline_core.data.cleaning import has_broken_unicode
from gistline_core.data.preprocessing import preprocessor
from gistline_core.data.readers import ColumnSpec, ReadingLog, Row, find_splits, read_rows
from gistline_core.data.readers.in_memory import RecordList
from gistline_core.errors import InputError, excerpt
from gistline_core.inference.records import Inputs, records_of, warn_if_composed
from gistline_core.messages import log


class Contents(BaseModel):
    rows: int
    columns: list[str]
    fingerprint: str


class InputFile:
    """A file, or of a folder its test split."""

    def __init__(self, settings: DataSettings, spec: ColumnSpec, inputs: Inputs | None = None) -> None:
        self.settings, self.spec, self.reading = settings.reading(inputs), spec.sources_only(inputs), ReadingLog()
        found = find_splits(
            self.settings, spec if settings.target else self.spec, self.reading.warnings, test_only=True
        )
        self.tables = found["test"]

    def rows(self, reading: ReadingLog | None = None) -> Iterator[Row]:
        """Only their sources are preprocessed: the cells go into the output as they are."""
        preprocess, plain = (
            preprocessor(self.settings.preprocess),
            self.settings.model_copy(update={"preprocess": None}),
        )
        for table in self.tables:
            for row in read_rows(table, "test", plain, self.spec, reading or ReadingLog()):
                yield row._replace(source=preprocess(row.source))

    @property
    def files(self) -> list[str]:
        return [name for table in self.tables for name in table.paths]

    def spool(self, sources: IO[bytes], cells: IO[bytes]) -> Contents:
        """Reads it all, so that a fault in the last row shows before the first prediction."""
        digest, columns, count = xxhash.xxh3_128(), dict[str, None](), 0
        for chunk in chunks(self.rows(self.reading), spool.CHUNK_ROWS):
            for row in chunk:
                if has_broken_unicode(row.source):
                    raise InputError(f"{row.file}, line {row.line}: the text has broken Unicode. Fix that line.")
                digest.update(json.dumps(row.source).encode())
                columns |= dict.fromkeys(row.columns)
            spool.write_chunk(sources, [row.source for row in chunk])
            spool.write_chunk(cells, [row.columns for row in chunk])
            count += len(chunk)
        for use in self.reading.files[:1]:
            log.info(f"Reading the column {use.source} of {use.name}")
        for warning in dict.fromkeys(self.reading.warnings):
            log.warning(warning)
        for lines in self.reading.left_out:
            log.info(f"Skipping lines that are not rows: {lines}")
        return Contents(rows=count, columns=list(columns), fingerprint=digest.hexdigest())


def sources_of(data: Any, settings: DataSettings, spec: ColumnSpec, inputs: Inputs | None) -> list[str]:
    """For texts or records in memory, with their columns chosen as a file's would be."""
    records = list(records_of(data))
    if all(isinstance(record, str) for record in records):
        warn_if_composed(inputs if records else None)
        return list(map(preprocessor(settings.preprocess), records))
    kind = str if isinstance(records[0], str) else Mapping
    for number, record in enumerate(records):
        if not isinstance(record, kind):
            raise InputError(f"Give a list of strings or one of records. At index {number} it has {excerpt(record)}.")
    table, reading = RecordList(("the records",), records=records), ReadingLog()
    rows = list(read_rows(table, "test", settings.reading(inputs), spec.sources_only(inputs), reading))
    if len(rows) != len(records):
        raise InputError(
            f"Some records have no text to read: {', '.join(map(str, reading.left_out)) or 'all are empty'}."
        )
    for warning in reading.warnings:
        log.warning(warning)
    return [row.source for row in rows]
