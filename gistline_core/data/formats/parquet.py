"""Parquet files."""

from collections.abc import Iterator

import pyarrow as pa

from gistline_core.data.datafile import DataFile
from gistline_core.data.formats import arrow
from gistline_core.data.limits import check_expansion
from gistline_core.data.record import Record


def read(file: DataFile) -> Iterator[Record]:
    yield from arrow.records(file, "Parquet", _batches(file))


def _batches(file: DataFile) -> Iterator[pa.RecordBatch]:
    from pyarrow.parquet import ParquetFile

    # Buffered, so that a row group is never in memory as a whole.
    with ParquetFile(file.path, buffer_size=2**20, pre_buffer=False) as table:
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        check_expansion(file.name, file.path.stat().st_size, sum(group.total_byte_size for group in groups))
        yield from table.iter_batches(arrow.BATCH_ROWS, use_threads=False)
