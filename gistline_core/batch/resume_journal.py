"""The predictions made so far, kept beside the output so that an interrupted job can go on."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from gistline_core.inference.manifest import FORMAT_VERSION, check_format
from gistline_core.inference.outputs import Losses, Output
from gistline_core.messages import log


class Journal:
    """A line that names the job, then a line for each chunk of rows. A line cut short does not count."""

    def __init__(self, path: Path, job: str) -> None:
        self.path, self.losses = path, Losses()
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
                    self.losses.add(_outputs(line[: line.rindex(b"\n")]))
                except ValueError:
                    break
                whole += len(line)
            file.truncate(whole)

    def add(self, outputs: list[Output]) -> None:
        with self.path.open("a") as file:
            file.write(
                json.dumps([{key: value for key, value in vars(one).items() if value} for one in outputs]) + "\n"
            )
        self.losses.add(outputs)

    def predictions(self) -> Iterator[str]:
        with self.path.open("rb") as file:
            yield from (output.text for line in islice(file, 1, None) for output in _outputs(line))


def _outputs(line: bytes) -> list[Output]:
    """An entry may also be the pair that the first release wrote."""
    return [
        Output(**one) if isinstance(one, dict) else Output(one[0], source_was_cut=one[1]) for one in json.loads(line)
    ]
