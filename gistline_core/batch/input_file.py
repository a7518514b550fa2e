"""Reads the rows to predict for, with all their cells."""

import json
from collections.abc import Iterator, Mapping
from typing import IO, Any

import xxhash
from pydantic import BaseModel

from gistline_core.batch import spool
from gistline_core.batch.overwriting import named_inputs
from gistline_core.batch.spool import chunks
from gistline_core.config import DataSettings
from gistline_core.data.cleaning import has_broken_unicode
from gistline_core.data.preprocessing import preprocessor
from gistline_core.data.readers import ColumnSpec, ReadingLog, Row, find_splits, read_rows
from gistline_core.data.readers.in_memory import RecordList
from gistline_core.errors import InputError, excerpt, line_error
from gistline_core.inference.llm_prompt import LlmPrompt
from gistline_core.inference.predictor import check_holds_text, check_stands_in
from gistline_core.inference.records import Inputs, records_of, warn_if_composed
from gistline_core.messages import log


class Contents(BaseModel):
    """What an input file holds: its number of rows, its columns, and a hash of its sources."""

    rows: int
    columns: list[str]
    fingerprint: str
    separator: str | None = None
    """What stands between its cells, if it is delimited text."""


class InputFile:
    """The input of a prediction: a file, or the test split of a folder."""

    def __init__(
        self, settings: DataSettings, spec: ColumnSpec, inputs: Inputs | None = None, prompt: LlmPrompt | None = None
    ) -> None:
        """`inputs` and `prompt` are those of the model in use."""
        self.settings = settings.reading(inputs, prompt)
        self.spec = spec.sources_only(inputs)
        self.reading = ReadingLog()

        search_spec = spec if settings.target else self.spec
        self.tables = find_splits(self.settings, search_spec, self.reading.warnings, test_only=True)["test"]

    def rows(self, reading: ReadingLog | None = None) -> Iterator[Row]:
        """Each row in order, with its source preprocessed. Its cells are not, since they go into the output."""
        preprocess = preprocessor(self.settings.preprocess)
        raw_settings = self.settings.model_copy(update={"preprocess": None})
        reading = reading or ReadingLog()
        for table in self.tables:
            for row in read_rows(table, "test", raw_settings, self.spec, reading):
                yield row._replace(source=preprocess(row.source))

    @property
    def files(self) -> list[str]:
        """The paths of the files that are read, and of all the files and folders that the settings name."""
        return [name for table in self.tables for name in table.paths] + named_inputs(self.settings)

    def spool(self, sources: IO[bytes], cells: IO[bytes]) -> Contents:
        """Writes every row's source and cells to the two spool files, and returns what the input holds.

        The whole input is read first, so that a fault in the last row shows before the first prediction.
        """
        digest = xxhash.xxh3_128()
        columns: dict[str, None] = {}  # an ordered set
        count = 0
        for chunk in chunks(self.rows(self.reading), spool.CHUNK_ROWS):
            for row in chunk:
                if has_broken_unicode(row.source):
                    raise line_error(row.file, row.line, "the text has broken Unicode. Fix that line.")
                digest.update(json.dumps(row.source).encode())
                columns |= dict.fromkeys(row.columns)
            spool.write_chunk(sources, [row.source for row in chunk])
            spool.write_chunk(cells, [row.columns for row in chunk])
            count += len(chunk)

        if self.reading.files:
            first_file = self.reading.files[0]
            log.info(f"Reading the column {first_file.source} of {first_file.name}")
        self.reading.show_problems()
        return Contents(
            rows=count, columns=list(columns), fingerprint=digest.hexdigest(), separator=self.reading.separator
        )


def sources_of(
    data: Any, settings: DataSettings, spec: ColumnSpec, inputs: Inputs | None, prompt: LlmPrompt | None = None
) -> list[str]:
    """The source of each text or record in memory, not yet preprocessed. Records' columns are chosen as a file's."""
    records = list(records_of(data))
    if all(isinstance(record, str) for record in records):
        if records:
            warn_if_composed(inputs)
        prompt = settings.llm_prompt(otherwise=prompt)
        return list(map(prompt.taken_off, records)) if prompt else records

    # A list that mixes strings and records is refused at the first item that differs in kind from its first.
    kind = str if isinstance(records[0], str) else Mapping
    for number, record in enumerate(records):
        if not isinstance(record, kind):
            raise InputError(
                f"Give a list of strings or a list of records. At index {number} it has {excerpt(record)}."
            )

    table = RecordList(("the records",), records=records)
    reading = ReadingLog()
    raw_settings = settings.reading(inputs, prompt).model_copy(update={"preprocess": None})
    rows = list(read_rows(table, "test", raw_settings, spec.sources_only(inputs), reading))
    if len(rows) != len(records):
        left_out = ", ".join(map(str, reading.left_out)) or "all are empty"
        raise InputError(f"Some records have no text to read: {left_out}.")
    _check_holds_text(rows, reading.inputs, inputs)
    for warning in reading.warnings:
        log.warning(warning)
    return [row.source for row in rows]


def _check_holds_text(rows: list[Row], read: Inputs | None, trained_on: Inputs | None) -> None:
    """Raises InputError if the columns that were `read` hold no text."""
    if not read:
        return
    for row in rows:
        if row.source.strip():
            check_holds_text(row.columns, read, trained_on)
    if not read.is_composed:
        check_stands_in(read.columns[0], (row.source for row in rows), trained_on)
