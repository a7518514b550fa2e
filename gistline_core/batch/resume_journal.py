"""The predictions made so far, kept beside the output so that an interrupted job can go on."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from gistline_core.inference.manifest import FORMAT_VERSION, check_format
from gistline_core.inference.predictor import Output
from gistline_core.messages import log


class Journal:
    """A line that names the job, then a line for each chunk of rows. A line cut short does not count."""

    def __init__(self, path: Path, job: str) -> None:
        self.path, self.rows, self.sources_cut = path, 0, 0
        heading = json.dumps({"format_version": FORMAT_VERSION, "job": job}).encode() + b"\n"
        path.touch()
        with path.open("r+b") as file:
            if (found := file.readline()) != heading:
                if written_in := re.match(rb'{"format_version": (\d+)', found):
                    check_format(int(written_in[1]), path)
                    log.info("The unfinished output there was for other rows or another model. Starting afresh.")
                file.seek(0)
                file.write(heading)
                file.truncate()
            whole = file.tell()
            for line in file:
                try:
                    self._count(json.loads(line[: line.rindex(b"\n")]))
                except ValueError:
                    break
                whole += len(line)
            file.truncate(whole)

    def add(self, outputs: list[Output]) -> None:
        chunk = [[output.text, output.source_was_cut] for output in outputs]
        with self.path.open("a") as file:
            file.write(json.dumps(chunk) + "\n")
        self._count(chunk)

    def predictions(self) -> Iterator[str]:
        with self.path.open("rb") as file:
            for line in islice(file, 1, None):
                yield from (text for text, _ in json.loads(line))

    def _count(self, chunk: list[list[object]]) -> None:
        self.rows += len(chunk)
        self.sources_cut += sum(bool(cut) for _, cut in chunk)
