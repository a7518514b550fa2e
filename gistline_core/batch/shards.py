"""Predicts for one file in several shards, which take its chunks in turn, and joins their outputs."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from gistline_core.batch.input_file import Contents
from gistline_core.batch.job import WrittenFile
from gistline_core.batch.output_file import OutputFile
from gistline_core.batch.spool import Spool, write_chunk
from gistline_core.inference.manifest import Manifest
from gistline_core.inference.outputs import Output, OutputProblems
from gistline_core.inference.predictor import Predictor
from gistline_core.messages import log, progress_bar


def predict_shard(predictor: Predictor, sources: Spool, index: int, count: int, path: Path) -> Spool:
    """Predicts for every `count`th chunk of sources from `index` on, and returns the outputs as a spool at `path`."""
    with path.open("wb") as file, progress_bar(f"Predicting shard {index + 1} of {count}") as bar:
        for chunk in islice(sources, index, None, count):
            write_chunk(file, [vars(output) for output in predictor.run(chunk, bar.update)])
    return Spool(path)


def join(
    shards: list[Spool], cells: Spool, contents: Contents, output: OutputFile, manifest: Manifest, version: str
) -> WrittenFile:
    """Writes the shards' predictions to the output file in the input's order, and returns its path and counts."""

    def answered() -> Iterator[tuple[Any, Output]]:
        """Each row's cells and its output."""
        return zip(chain.from_iterable(cells), _outputs_in_order(shards), strict=True)

    output.write(contents, answered, version)

    problems = OutputProblems.of(_outputs_in_order(shards), manifest)
    for warning in problems.warnings():
        log.warning(warning)
    return WrittenFile(str(output), contents.rows, problems.counts["source_was_cut"])


def _outputs_in_order(shards: list[Spool]) -> Iterator[Output]:
    """All the shards' outputs in the order of the input's rows: a chunk from each shard in turn."""
    for round_of_chunks in zip_longest(*shards, fillvalue=()):
        for fields in chain.from_iterable(round_of_chunks):
            yield Output(**fields)
