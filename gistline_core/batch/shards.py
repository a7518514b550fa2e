"""One file's predictions in parts. The shards take its chunks in turn."""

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
    with path.open("wb") as file, progress_bar(f"Predicting shard {index + 1} of {count}") as bar:
        for chunk in islice(sources, index, None, count):
            write_chunk(file, [vars(output) for output in predictor.run(chunk, bar.update)])
    return Spool(path)


def join(
    shards: list[Spool], cells: Spool, contents: Contents, output: OutputFile, manifest: Manifest, version: str
) -> WrittenFile:
    def outputs() -> Iterator[Output]:
        return (Output(**one) for chunk in chain.from_iterable(zip_longest(*shards)) for one in chunk or ())

    def answered() -> Iterator[tuple[Any, str]]:
        return zip(chain.from_iterable(cells), (one.text for one in outputs()), strict=True)

    output.write(contents.columns, answered, version)
    problems = OutputProblems.of(outputs(), manifest)
    for warning in problems.warnings():
        log.warning(warning)
    return WrittenFile(str(output), contents.rows, problems.counts["source_was_cut"])
