"""Training speed and memory, on MTS-Dialog, against the stock `Seq2SeqTrainer`."""

import multiprocessing
import resource
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from transformers.trainer import DEFAULT_CALLBACKS

from benchmarks import stock
from benchmarks.harness import MANIFEST, T5_SMALL, arguments, download, report, splits_of
from gistline_core.config import TrainSettings, load_config
from gistline_core.inference.device import Device
from gistline_core.tasks.tokenization import Tokenized, tokenize
from gistline_core.training import fit  # noqa: F401  (imported before forking, like the stock trainer)
from gistline_core.training.job import Job
from gistline_core.training.run import discard, train

DYNAMIC, BEST, OURS = "stock, dynamic padding", "best stock", "gistline"
STOCK_BATCHES = (4, 2)


class Case(NamedTuple):
    """A model to time, with its number of training rows and the recipes to apply."""

    model: str
    rows: int
    recipes: tuple[str, ...] = ()
    with_dynamic_padding: bool = False


CASES = {
    "t5-small": Case(T5_SMALL, 32, with_dynamic_padding=True),
    "t5-small with LoRA": Case(T5_SMALL, 32, recipes=("lora",)),
    "flan-t5-small": Case("google/flan-t5-small", 32),
    "flan-t5-base": Case("google/flan-t5-base", 16),
    "t5-base": Case("google-t5/t5-base", 16),
}


def ours(job: Job, precision: str) -> float:
    """The examples a second that gistline's trainer reaches in its last epoch."""
    job = job.model_copy(update={"settings": job.settings.model_copy(update={"precision": precision})})
    watch = stock.Stopwatch()  # the same clock as the stock trainer's
    DEFAULT_CALLBACKS.append(watch)
    with TemporaryDirectory() as folder:
        train(job, Path(folder))
    discard(job.workdir)
    return len(Tokenized(job.tokenized)["train"]) / watch.seconds


def _with_memory(work: Callable[[], float]) -> tuple[float, int]:
    """The work's result, and this process's peak memory in MB."""
    return work(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def isolated(work: Callable[[], float]) -> tuple[float, int]:
    """The work's result and peak memory in MB. The work runs in a forked process, so that the peak is its own."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(_with_memory, (work,))


def measure(case: Case, data: Path, rounds: int, scratch: Path) -> Iterator[dict[str, Any]]:
    """A table row for each trainer and precision, for one case."""
    base = download(case.model)
    splits = splits_of("MTS-Dialog", data, scratch / "splits", max_train_rows=case.rows, max_eval_rows=1)
    tokenized, _ = tokenize(splits, base, MANIFEST, scratch)
    lora = load_config("summarize", case.recipes, {"model.name": "small"}).parameters.train.lora
    job = Job(
        base_folder=base,
        splits=splits.path,
        tokenized=tokenized.path,
        inputs_fingerprint="",
        manifest=MANIFEST,
        settings=TrainSettings(num_train_epochs=stock.EPOCHS, eval_strategy="no", lora=lora),
        checkpoint_root=scratch,
    )
    theirs = partial(stock.train, base, tokenized["train"].to_pylist(), lora, scratch)

    contenders: dict[tuple[str, str], partial[float]] = {}
    first_turn = cache(isolated)  # a run that chose the stock batch size also counts as the first round
    if case.with_dynamic_padding:
        contenders[DYNAMIC, "fp32"] = partial(theirs, batch=8, by_length=False, precision="fp32")
    for precision in ("fp32", "bf16") if Device().has_bf16 else ("fp32",):
        tuned = [partial(theirs, batch=size, by_length=True, precision=precision) for size in STOCK_BATCHES]
        contenders[BEST, precision] = max(tuned, key=first_turn)
        contenders[OURS, precision] = partial(ours, job, precision)

    turns = [{name: first_turn(work) for name, work in contenders.items()}]
    for _ in range(rounds - 1):
        turns.append({name: isolated(work) for name, work in contenders.items()})

    speeds = {name: median(turn[name][0] for turn in turns) for name in contenders}
    for (trainer, precision), speed in speeds.items():
        yield {
            "Trainer": f"{trainer}, {precision}",
            "Batch": contenders[trainer, precision].keywords.get("batch", 8),
            "Examples/s": speed,
            "× best stock": speed / speeds[BEST, precision],
            "Peak MB": max(turn[trainer, precision][1] for turn in turns),
        }


def measure_all() -> Iterator[dict[str, Any]]:
    """The table rows for every case that the command line names."""
    args = arguments(only=",".join(CASES), rounds=3)
    for name in args.only.split(","):
        with TemporaryDirectory() as scratch:
            yield from ({"Case": name} | row for row in measure(CASES[name], args.data, args.rounds, Path(scratch)))


if __name__ == "__main__":
    report("training", measure_all())
