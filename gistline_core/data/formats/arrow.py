"""Arrow files, which is also what a saved `datasets` folder holds."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from gistline_core.data.datafile import DataFile
from gistline_core.data.limits import check_expansion
from gistline_core.data.record import Record

BATCH_ROWS = 256


def read(file: DataFile) -> Iterator[Record]:
    yield from records(file, "Arrow", _batches(file))


def records(file: DataFile, kind: str, batches: Iterable[pa.RecordBatch]) -> Iterator[Record]:
    number = 0
    try:
        for batch in batches:
            for start in range(0, len(batch), BATCH_ROWS):
                for cells in batch.slice(start, BATCH_ROWS).to_pylist(maps_as_pydicts="strict"):
                    number += 1
                    yield Record(number, cells)
    except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        fix = "Check that the file is complete and that its extension is right."
        raise file.error(None, f"not a readable {kind} file ({error})", fix) from error


def _batches(file: DataFile) -> Iterator[pa.RecordBatch]:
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
