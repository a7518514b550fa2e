"""Parquet and Arrow files. A saved `datasets` folder holds the latter."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.limits import check_expansion
from gistline_core.data.readers.record import Record

BATCH_ROWS = 256


def read_parquet(file: DataFile) -> Iterator[Record]:
    """The records of a Parquet file."""
    return _records(file, "Parquet", _parquet_batches(file))


def read_arrow(file: DataFile) -> Iterator[Record]:
    """The records of an Arrow IPC file or stream."""
    return _records(file, "Arrow", _arrow_batches(file))


def _records(file: DataFile, format_name: str, batches: Iterable[pa.RecordBatch]) -> Iterator[Record]:
    """A record for each row of the batches, numbered from 1."""
    number = 0
    try:
        for batch in batches:
            for start in range(0, len(batch), BATCH_ROWS):
                for cells in batch.slice(start, BATCH_ROWS).to_pylist(maps_as_pydicts="strict"):
                    number += 1
                    yield Record(number, cells)
    except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        fix = "Check that the file is complete and that its extension is right."
        raise file.error(None, f"not a readable {format_name} file ({error})", fix) from error


def _arrow_batches(file: DataFile) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str(file.path)) as stream:
        has_index = stream.read(6) == b"ARROW1"
        stream.seek(0)
        if has_index:
            reader = pa.ipc.open_file(stream)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = pa.ipc.open_stream(stream)
        for batch in batches:
            check_expansion(file.name, stream.size(), batch.nbytes)
            yield batch


def _parquet_batches(file: DataFile) -> Iterator[pa.RecordBatch]:
    from pyarrow.parquet import ParquetFile

    # Buffered, so that a row group is never in memory as a whole.
    with ParquetFile(file.path, buffer_size=2**20, pre_buffer=False) as table:
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        check_expansion(file.name, file.path.stat().st_size, sum(group.total_byte_size for group in groups))
        yield from table.iter_batches(BATCH_ROWS, use_threads=False)


FORMATS = [(read_parquet, ".parquet"), (read_arrow, ".arrow", ".feather")]
