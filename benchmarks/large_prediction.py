"""A 100,000-row prediction with a tiny model: its memory, and whether a killed one ends as an unbroken one does."""

import filecmp
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.harness import GISTLINE, arguments, peak_memory_mb, report
from gistline_core.batch.spool import CHUNK_ROWS
from tests import tiny


def measure(scratch: Path) -> Iterator[dict[str, Any]]:
    """A table row for each of three jobs: a tenth of the rows, all of them, and all with a kill half way."""
    rows = arguments(rows=100_000).rows
    model = tiny.build_model("t5-v1_1", scratch / "model")

    def start(count: int, output: str) -> "subprocess.Popen[bytes]":
        """A running `predict` process for `count` new rows."""
        data = tiny.write_rows(scratch / "rows.jsonl", tiny.order_rows(count))
        files = ["--data", str(data), "--output", str(scratch / output)]
        command = [*GISTLINE, "predict", str(model), *files, "--set", "generate.max_new_tokens=4"]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL)

    start(1, "converted.jsonl").wait()
    for count in (rows // 10, rows):
        yield {"Job": f"{count:,} rows", "Peak MB": peak_memory_mb(start(count, "whole.jsonl")), "Same file": ""}

    interrupted = start(rows, "resumed.jsonl")
    journal = scratch / ".resumed.jsonl.progress"
    while not journal.exists() or journal.read_bytes().count(b"\n") * CHUNK_ROWS < rows / 2:
        time.sleep(0.2)
    interrupted.kill()
    interrupted.wait()

    memory = peak_memory_mb(start(rows, "resumed.jsonl"))
    same = filecmp.cmp(scratch / "whole.jsonl", scratch / "resumed.jsonl", shallow=False)
    yield {"Job": f"{rows:,} rows, killed half way and run again", "Peak MB": memory, "Same file": same}


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        report("large_prediction", measure(Path(folder)))
