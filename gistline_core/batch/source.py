"""The rows to predict for, with all their cells."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import xxhash

from gistline_core.config.data import DataSettings
from gistline_core.data.columns import HEAD_RECORDS, Column, Columns, choose_columns, expected_columns
from gistline_core.data.discovery import tables_to_test
from gistline_core.data.reading import cell_texts
from gistline_core.data.record import Record
from gistline_core.data.shape import Shape
from gistline_core.data.tables import Table
from gistline_core.errors import InputError


@dataclass(frozen=True)
class Survey:
    rows: int
    columns: list[str]
    fingerprint: str


class Source:
    """A file, or of a folder its test split. It can be read any number of times."""

    def __init__(self, settings: DataSettings, task_shape: Shape) -> None:
        names = dict.fromkeys([*(columns[0] for columns in task_shape.usual_columns), "text"])
        self.shape = replace(task_shape, usual_columns=tuple((name,) for name in names), has_targets=False)
        self.settings, self.warnings = settings, list[str]()
        self.left_out: dict[str, int] = {}
        self.tables = tables_to_test(settings, task_shape if settings.target else self.shape, self.warnings)

    def __iter__(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each row's text and its cells."""
        for table in self.tables:
            yield from self._rows(table)

    def survey(self) -> Survey:
        """Reads it all once, so that a fault in the last row shows before the first prediction."""
        digest, columns, rows = xxhash.xxh3_128(), dict[str, None](), 0
        for text, cells in self:
            digest.update(json.dumps(text).encode())
            columns |= dict.fromkeys(cells)
            rows += 1
        return Survey(rows, list(columns), digest.hexdigest())

    def _rows(self, table: Table) -> Iterator[tuple[str, dict[str, Any]]]:
        found = table.records(self.settings, expected_columns(self.settings, self.shape), self.warnings)
        records = filter(self._is_data, found)
        if not (head := list(islice(records, HEAD_RECORDS))):
            return
        if table.aligned_columns:
            column = Column(table.aligned_columns[:1])
        elif list(head[0].cells) == ["text"] and self.settings.source and table.name.endswith(self.settings.source):
            column = Column(("text",))  # test.en, with data.source=en
        else:
            column = choose_columns(Columns(table.name, head), self.settings, self.shape, self.warnings)[0]
        for record in chain(head, records):
            text = " ".join(cell_texts(table.name, record, column))
            try:
                text.encode()
            except UnicodeEncodeError:
                raise InputError(f"{table.name}, line {record.line}: the text has broken Unicode. Mend it.") from None
            yield text, record.cells

    def _is_data(self, record: Record) -> bool:
        """Titles, repeated headers and blank lines between a table's rows are not rows."""
        if record.left_out:
            self.left_out.setdefault(record.left_out, record.line)
        return not record.left_out
