"""Finds the logs among many files, and reads them as one table, since they share their results and their prompt."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice
from pathlib import Path

from gistline_core.config import DataSettings
from gistline_core.data.readers import paths
from gistline_core.data.readers.columns import Columns, ColumnSpec
from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.formats import READERS, extension
from gistline_core.data.readers.llm_logs.calls import CUSTOM_ID, calls_in
from gistline_core.data.readers.llm_logs.pairs import OTHER_SPLIT
from gistline_core.data.readers.llm_logs.recognition import is_log
from gistline_core.data.readers.record import Record
from gistline_core.data.readers.tables import HEAD_BYTES, Opened, Table, is_batch_file
from gistline_core.errors import InputError

HEAD_RECORDS = 50
FILES_TRIED = 20
"""Where this many files are no logs, the others are not opened."""
_SIGNS = re.compile(rb"""(?:custom_id|role|choices|messages|prompt)\\*["']|gen_ai|finish_reason|[_a-z][tT]okens""")


class LogKind(Enum):
    """What a log file holds."""

    CALLS = auto()
    BATCH_REQUESTS = auto()
    BATCH_RESULTS = auto()


@dataclass(frozen=True)
class LogFiles(Table):
    """Log files as one table. Each record names its file."""

    other_requests: tuple[str, ...] = ()
    """The batch requests of the other splits, which may use the same ids."""

    @property
    def name(self) -> str:
        """The first file's name, and the number of the others."""
        first, *others = self.paths
        return paths.shown(first) + (f" and {len(others):,} more" if others else "")

    @contextmanager
    def opened(self, settings: DataSettings, expected: tuple[tuple[str, ...], ...], warnings: list[str]) -> Opened:
        """A `DataFile` that stands for all the files, and their records."""
        whole = DataFile(self.name, Path(), settings, expected, warnings, is_log=True)

        def all_records() -> Iterator[Record]:
            for path in (*self.paths, *self.other_requests):
                mark = OTHER_SPLIT if path in self.other_requests else None
                with Table((path,)).opened(settings, expected, warnings) as (file, records):
                    for record in records:
                        whole.encoding = whole.encoding or file.encoding
                        yield record._replace(file=file.name, left_out=mark or record.left_out)

        yield whole, all_records()


def logs_among(files: Iterable[str], settings: DataSettings, spec: ColumnSpec) -> dict[str, LogKind]:
    """What each of the files holds that is a log.

    Beside logs, an empty file is a batch's file of no errors. A batch's file with a fault at its start counts too, so
    that the fault is reported when the logs are read.
    """
    logs: dict[str, LogKind] = {}
    without_records: dict[str, LogKind] = {}
    for tried, path in enumerate(sorted(files, key=_lacks_format)):
        if tried >= FILES_TRIED and not logs:
            break
        if _lacks_format(path) and not is_batch_file(path):
            continue
        head = None
        if extension(path) in (".parquet", ".arrow", ".feather"):
            may_be_log = paths.is_local(path)  # A remote one would be downloaded twice.
        else:
            head = paths.first_bytes(path, HEAD_BYTES)
            may_be_log = bool(head and _SIGNS.search(head.replace(b"\0", b"")))  # UTF-16 has a zero in each letter.

        records = _first_records(path, settings, spec) if may_be_log else []
        if kind := _kind_of(path, records, settings, spec):
            logs[path] = kind
        elif head is not None and not records and (not head.strip() or CUSTOM_ID.encode() in head):
            without_records[path] = LogKind.BATCH_RESULTS
    return logs | without_records if logs else {}


def with_logs_joined(tables: list[Table], logs: dict[str, LogKind]) -> list[Table]:
    """One split's tables, with one table for its logs and all batch results. Notes beside the logs are dropped."""
    own = [table.first_file for table in tables if table.first_file in logs]
    if not own:
        return tables
    requests = [path for path in own if logs[path] != LogKind.BATCH_RESULTS]
    results = [path for path in logs if logs[path] == LogKind.BATCH_RESULTS]
    others = [path for path in logs if logs[path] == LogKind.BATCH_REQUESTS and path not in own]
    rest = [table for table in tables if table.first_file not in logs and extension(table.name) in READERS]
    return [LogFiles((*requests, *results), other_requests=tuple(others)), *rest]


def _lacks_format(path: str) -> bool:
    return extension(paths.shown(path)) not in READERS


def _first_records(path: str, settings: DataSettings, spec: ColumnSpec) -> list[Record]:
    """A file's first records, up to any fault. That is reported when the file is read."""
    head: list[Record] = []
    with suppress(InputError), Table((path,)).opened(settings, spec.expected(settings), []) as (_, records):
        head.extend(islice(records, HEAD_RECORDS))
    return head


def _kind_of(path: str, head: list[Record], settings: DataSettings, spec: ColumnSpec) -> LogKind | None:
    """What a file holds, by its first records. None if it is no log."""
    if not head or not is_log(Columns(path, head), head, settings, spec):
        return None
    if not any(CUSTOM_ID in record.cells for record in head):
        return LogKind.CALLS
    return LogKind.BATCH_REQUESTS if any(calls_in(record.cells) for record in head) else LogKind.BATCH_RESULTS
