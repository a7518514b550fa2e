"""Training speed and memory on t5-small, against the stock `Seq2SeqTrainer`."""

import multiprocessing
import resource
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import torch

from benchmarks import stock
from benchmarks.harness import DATA_SETS, MANIFEST, arguments, report, splits_of, t5_small
from gistline_core.config import TrainSettings
from gistline_core.tasks.tokenization import tokenize
from gistline_core.training import fit  # noqa: F401  (imported before forking, like the stock trainer)
from gistline_core.training.job import Job
from gistline_core.training.run import discard, train

DYNAMIC, OURS = "stock, dynamic padding", "gistline"
TUNED = {"stock, sorted 4 × 2": 4, "stock, sorted 2 × 4": 2, "stock, unpadded 1 × 8": 1}


def ours(job: Job) -> float:
    with TemporaryDirectory() as folder:
        record = train(job, Path(folder))
    discard(job.workdir)
    return record.examples_per_second


def matrix_rate() -> float:
    left, right = torch.randn(2048, 512), torch.randn(512, 2048)
    seconds = []
    for _ in range(40):
        start = time.perf_counter()
        left @ right
        seconds.append(time.perf_counter() - start)
    return 2 * 2048 * 512 * 2048 / median(seconds)


def useful_operations(source: int, target: int) -> int:
    """Of the dense forward and backward pass of t5-small, over one example's own tokens."""
    square, wide, head = 512 * 512, 2 * 512 * 2048, 512 * 32128
    linear = source * 6 * (6 * square + wide) + target * (6 * (6 * square + wide) + head)
    return 6 * (linear + 6 * 2 * 512 * (source * source + target * target + source * target))


def _with_memory(work: Callable[[], float]) -> tuple[float, int]:
    return work(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def isolated(work: Callable[[], float]) -> tuple[float, int]:
    """In a process of its own, for its own peak memory."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(_with_memory, (work,))


def measure(name: str, data: Path, rows: int, rounds: int, scratch: Path) -> Iterator[dict[str, Any]]:
    base, splits = t5_small(), splits_of(name, data, scratch / "splits", max_train_rows=rows, max_eval_rows=1)
    tokenized, _ = tokenize(splits, base, MANIFEST, scratch)
    examples = tokenized["train"].to_pylist()
    job = Job(
        base_folder=base,
        splits=splits.path,
        tokenized=tokenized.path,
        inputs_fingerprint=name,
        manifest=MANIFEST,
        settings=TrainSettings(num_train_epochs=1, eval_strategy="no"),
        checkpoint_root=scratch,
    )
    contenders = {DYNAMIC: partial(stock.train, base, examples, 8, False, scratch)}
    contenders |= {title: partial(stock.train, base, examples, size, True, scratch) for title, size in TUNED.items()}
    contenders |= {OURS: partial(ours, job), "limit": partial(matrix_rate)}

    runs = {title: [isolated(work)] for title, work in contenders.items()}
    best = max(TUNED, key=lambda title: runs[title][0])  # the first round picks the stock setting to go on with
    for _ in range(rounds - 1):
        for title in (DYNAMIC, best, OURS, "limit"):
            runs[title].append(isolated(contenders[title]))

    speeds = {title: median(speed for speed, _ in measured) for title, measured in runs.items()}
    operations = sum(useful_operations(len(one["input_ids"]), len(one["labels"])) for one in examples)
    limit = speeds.pop("limit") * len(examples) / operations
    for title, speed in speeds.items():
        yield {
            "Data": name,
            "Trainer": title,
            "Runs": len(runs[title]),
            "Examples/s": speed,
            "× dynamic": speed / speeds[DYNAMIC],
            "× best stock": speed / speeds[best],
            "Share of limit": f"{speed / limit:.0%}",
            "Peak MB": max(memory for _, memory in runs[title]),
        }


def measure_all() -> Iterator[dict[str, Any]]:
    args = arguments(rows=64, rounds=3)
    for name in DATA_SETS:
        with TemporaryDirectory() as scratch:
            yield from measure(name, args.data, args.rows, args.rounds, Path(scratch))


if __name__ == "__main__":
    report("training", measure_all())
