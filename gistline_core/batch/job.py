"""Runs a model over a file, in this process."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import Any

from gistline_core.batch import spool
from gistline_core.batch.input_file import InputFile
from gistline_core.batch.journal import Journal, PredictionJob
from gistline_core.batch.output_file import OutputFile
from gistline_core.batch.spool import read_chunks
from gistline_core.config import DataSettings
from gistline_core.inference.outputs import Output
from gistline_core.inference.predictor import Predictor
from gistline_core.messages import log, progress_bar
from gistline_core.tasks import TASKS


@dataclass(frozen=True)
class WrittenFile:
    """A finished file of predictions. `resumed_from_row` is how many rows an earlier job had done, or None."""

    path: str
    rows: int
    sources_cut: int
    resumed_from_row: int | None = None


def predict_file(predictor: Predictor, version: str, revision: str, data: DataSettings, address: str) -> WrittenFile:
    """Writes the predictions for the rows of `data` to the file at `address`, and returns its path and counts.

    An interrupted job is resumed. `version` is written into each row, and `revision` identifies the model's files.
    """
    manifest = predictor.manifest
    source = InputFile(data, TASKS[manifest.task].columns, manifest.inputs, manifest.llm_prompt)
    output = OutputFile(address, [*source.files, str(predictor.family.folder)])
    folder = output.journal.parent
    with output.lock(), TemporaryFile(dir=folder) as sources, TemporaryFile(dir=folder) as cells:
        contents = source.spool(sources, cells)
        job = PredictionJob(revision=revision, manifest=predictor.manifest, rows_fingerprint=contents.fingerprint)
        journal = Journal(output.journal, job)

        rows_done = journal.problems.total
        chunks_done = math.ceil(rows_done / spool.CHUNK_ROWS)
        if rows_done:
            log.info(f"Going on from row {rows_done + 1:,} of {contents.rows:,}.")
            if any(done.confidence is None for done in islice(journal.outputs(), 1)):
                log.warning("An earlier gistline began this file, and the rows that it predicted have no confidence.")
        with progress_bar("Predicting", contents.rows, initial=rows_done) as bar:
            for chunk in islice(read_chunks(sources), chunks_done, None):
                journal.add(predictor.run(chunk, bar.update))

        def answered() -> Iterator[tuple[Any, Output]]:
            """Each row's cells and its output."""
            return zip(chain.from_iterable(read_chunks(cells)), journal.outputs(), strict=True)

        output.write(contents, answered, version)
        journal.path.unlink()

    for warning in journal.problems.warnings():
        log.warning(warning)
    return WrittenFile(str(output), contents.rows, journal.problems.counts["source_was_cut"], rows_done or None)
