"""Runs a model over a file."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import Timeout

from gistline_core.batch.input_file import InputFile
from gistline_core.batch.resume_journal import Journal
from gistline_core.batch.writers import WRITERS, chunks
from gistline_core.config import DataSettings
from gistline_core.data.readers import is_remote
from gistline_core.errors import InputError
from gistline_core.files import atomic_file, hash_values
from gistline_core.hashed_settings import identity
from gistline_core.home import host_lock
from gistline_core.inference.predictor import Predictor
from gistline_core.messages import log, progress_bar
from gistline_core.tasks import TASKS

# A resumed job starts at a chunk's first row, so it forms the same batches as an unbroken one.
CHUNK_ROWS = 256
_ADDED = ("prediction", "model_version")


@dataclass(frozen=True)
class Written:
    path: Path
    rows: int
    sources_cut: int
    resumed_from_row: int | None


def output_path(output: str) -> Path:
    path = Path(output).expanduser().absolute()
    if is_remote(output) or path.suffix.lower() not in WRITERS or path.is_dir():
        raise InputError(f"--output {output}: give a local file whose name ends in one of {', '.join(WRITERS)}.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"--output {output}: {path.parent} is not a folder that can be written to. Make it first.")
    return path


def predict_file(predictor: Predictor, version: str, revision: str, data: DataSettings, output: str) -> Written:
    """`version` is written into each row; `revision` names the model's content."""
    path, source = (
        output_path(output),
        InputFile(data, TASKS[predictor.manifest.task].columns, predictor.manifest.inputs),
    )
    inputs = [Path(name) for table in source.tables for name in table.paths if not is_remote(name)]
    if path.exists() and any(one.exists() and path.samefile(one) for one in inputs):
        raise InputError(f"--output {output} is the input itself. Choose another name.")
    try:
        lock = host_lock(f"output-{hash_values(path.resolve())}").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another job is writing {path}. Wait for it, or choose another name.") from None

    with lock:
        contents = source.scan()
        for use in source.reading.files[:1]:
            log.info(f"Reading the column {use.source} of {use.name}")
        for warning in dict.fromkeys(source.reading.warnings):
            log.warning(warning)
        for lines in source.reading.left_out:
            log.info(f"Passing over lines that are no rows: {lines}")
        job = hash_values(revision, identity(predictor.manifest), contents.fingerprint)
        journal = Journal(path.with_name(f".{path.name}.progress"), job)
        if first_row := journal.losses.total:
            log.info(f"Going on from row {first_row + 1:,} of {contents.rows:,}.")
        with progress_bar("Predicting", contents.rows, initial=first_row) as bar:
            for chunk in chunks(islice(source.rows(), first_row, None), CHUNK_ROWS):
                journal.add(predictor.run([row.source for row in chunk], bar.update))
        if source.scan() != contents:
            raise InputError(f"{source.tables[0].name} changed while it was read. Run the command again.")
        _write(path, source, contents.columns, journal, version)
        journal.path.unlink()
    for warning in journal.losses.warnings(predictor.manifest):
        log.warning(warning)
    return Written(path, contents.rows, journal.losses.counts["source_was_cut"], first_row or None)


def _write(path: Path, source: InputFile, columns: list[str], journal: Journal, version: str) -> None:
    names = {column: _free_name(column, columns) for column in columns}

    def rows() -> Iterator[dict[str, Any]]:
        for row, prediction in zip(source.rows(), journal.predictions(), strict=True):
            kept = {names[column]: cell for column, cell in row.columns.items()}
            yield kept | dict(zip(_ADDED, (prediction, version), strict=True))

    with atomic_file(path) as partial:
        WRITERS[path.suffix.lower()](partial, [*names.values(), *_ADDED], rows)


def _free_name(column: str, columns: list[str]) -> str:
    if column not in _ADDED:
        return column
    name = column
    while name in columns:
        name = f"input_{name}"
    log.warning(f"The input's own column {column} is kept as {name}.")
    return name
