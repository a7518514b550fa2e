"""Time and memory to load, leak-check, split and tokenize 100,000 rows of 1 KB, and then a million."""

import json
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.harness import T5_SMALL, arguments, download, peak_memory_mb, report

PREPARE = """
import sys
from pathlib import Path
from gistline_core.config.data import DataSettings
from gistline_core.data.loading import load_splits
from gistline_core.inference.manifest import Manifest
from gistline_core.tasks import TASKS
from gistline_core.tasks.tokenization import tokenize

scratch, base = map(Path, sys.argv[1:])
(scratch / "splits").mkdir()
splits, _ = load_splits(DataSettings(path=str(scratch / "rows.jsonl")), TASKS["summarize"].columns, scratch / "splits")
lengths = {"max_source_length": 512, "max_target_length": 128}
manifest = Manifest(task="summarize", prefix="summarize: ", base_model="", base_revision="", **lengths)
tokenize(splits, base, manifest, scratch)
"""


def write_rows(path: Path, words: list[str], count: int) -> None:
    """Writes `count` random rows as JSON Lines.

    They are made of runs of ten real words, so that the tokenizer meets natural text and rows share phrases.
    """
    rng = random.Random(0)
    phrases = [" ".join(words[start : start + 10]) for start in range(len(words) - 10)]
    with path.open("w") as file:
        for _ in range(count):
            row = {"text": " ".join(rng.choices(phrases, k=13)), "summary": rng.choice(phrases)}
            file.write(json.dumps(row) + "\n")


def measure() -> Iterator[dict[str, Any]]:
    """A table row for a tenth of `--rows`, and one for all of them."""
    args = arguments(rows=1_000_000)
    base = download(T5_SMALL)
    with (args.data / "scitldr" / "train.jsonl").open() as file:
        words = [word for line in file for word in " ".join(json.loads(line)["source"]).split()]
    for count in (args.rows // 10, args.rows):
        with TemporaryDirectory() as scratch:
            rows = Path(scratch, "rows.jsonl")
            write_rows(rows, words, count)
            start = time.perf_counter()
            memory = peak_memory_mb(subprocess.Popen([sys.executable, "-c", PREPARE, scratch, str(base)]))
            seconds = time.perf_counter() - start
            yield {"Rows": count, "File MB": rows.stat().st_size // 10**6, "Seconds": seconds, "Peak MB": memory}


if __name__ == "__main__":
    report("large_data", measure())
