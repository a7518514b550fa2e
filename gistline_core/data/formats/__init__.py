"""A reader for each file format. A new format is a module here and a line in READERS."""

from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from gistline_core.data.datafile import DataFile
from gistline_core.data.formats import arrow, delimited, excel, json_records, parquet
from gistline_core.data.record import Record

Reader = Callable[[DataFile], Iterator[Record]]

READERS: dict[str, Reader] = {
    ".csv": delimited.read,
    ".tsv": delimited.read,
    ".tab": delimited.read,
    ".psv": delimited.read,
    ".jsonl": json_records.read_lines,
    ".ndjson": json_records.read_lines,
    ".jsonlines": json_records.read_lines,
    ".json": json_records.read_document,
    ".parquet": parquet.read,
    ".arrow": arrow.read,
    ".feather": arrow.read,
    ".xlsx": excel.read,
    ".xlsm": excel.read,
}


def extension(name: str) -> str:
    return PurePosixPath(name.lower().removesuffix(".gz")).suffix
