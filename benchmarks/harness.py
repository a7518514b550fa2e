"""What the benchmarks share: the public data, fair timing and printing."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from statistics import median
from typing import Any

from gistline_core.config import DataSettings, ScoreSettings
from gistline_core.data.loading import load_splits
from gistline_core.data.rows import Splits
from gistline_core.inference.manifest import Decoding, Manifest
from gistline_core.scoring.bootstrap import PairedTest
from gistline_core.scoring.metrics import METRICS_BY_NAME
from gistline_core.scoring.metrics.metric import Statistics
from gistline_core.scoring.predictions import Predictions
from gistline_core.tasks import TASKS

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "build" / "benchmarks"
GISTLINE = [sys.executable, str(ROOT / "run.py")]
T5_SMALL = "google-t5/t5-small"
DATA_SETS: dict[str, dict[str, str]] = {
    "SciTLDR": {"path": "scitldr"},
    "MTS-Dialog": {
        "path": "mts-dialog",
        "source": "dialogue",
        "target": "section_text",
        "validation": "MTS-Dialog-ValidationSet.csv",
    },
}
MANIFEST = Manifest(
    task="summarize",
    prefix="summarize: ",
    max_source_length=512,
    max_target_length=128,
    decoding=Decoding(stop_loops=False, long_inputs="truncate"),  # as plain `generate` does
    base_model="",
    base_revision="",
)


def arguments(**defaults: Any) -> argparse.Namespace:
    """The parsed command line: the data folder, and an option for each keyword, with that default."""
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path, help="the folder that holds scitldr/ and mts-dialog/")
    for name, default in defaults.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(default), default=default)
    return parser.parse_args()


def splits_of(name: str, data: Path, folder: Path, **caps: int) -> Splits:
    """The splits of one of `DATA_SETS`, written into the new `folder`. `caps` are keys such as `max_train_rows`."""
    settings = DATA_SETS[name] | {"path": str(data / DATA_SETS[name]["path"])} | caps
    folder.mkdir()
    return load_splits(DataSettings.model_validate(settings), TASKS["summarize"].columns, folder)[0]


def download(model: str) -> Path:
    """The local folder of a hub model, with its weights."""
    from gistline_core.models.hub import hub_folder, pin_revision

    return hub_folder(model, pin_revision(model, None, False), True, False)


def rouge_l(texts: list[str], references: list[list[str]]) -> Statistics:
    """Each text's ROUGE-L against its references."""
    return METRICS_BY_NAME["rougeL"].measure(Predictions.of(texts, references), ScoreSettings())


def gain_with_interval(test: PairedTest) -> str:
    """A paired test's gain and its 95% interval, as a table's cell."""
    return f"{test.gain:+.1f} ({test.low:+.1f} to {test.high:+.1f})"


def interleaved(contenders: Mapping[Any, Callable[[], Any]], rounds: int) -> dict[Any, tuple[float, Any]]:
    """For each contender, its median seconds and its last result.

    The contenders take turns, so that changes in the machine's speed affect all alike.
    """
    seconds: dict[Any, list[float]] = {name: [] for name in contenders}
    results = {}
    for _ in range(rounds):
        for name, contender in contenders.items():
            start = time.perf_counter()
            results[name] = contender()
            seconds[name].append(time.perf_counter() - start)
    return {name: (median(seconds[name]), results[name]) for name in contenders}


def peak_memory_mb(process: "subprocess.Popen[Any]") -> int:
    """The peak memory of a process, in MB. This waits for the process, and exits if it failed."""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{process.args!r} failed")
    return usage.ru_maxrss // 1024


def report(name: str, rows: Iterable[dict[str, Any]]) -> None:
    """Prints a Markdown table as the rows come, and saves the rows as JSON for the chart."""
    kept: list[dict[str, Any]] = []
    for row in rows:
        if not kept:
            print(f"\n{name}\n\n| {' | '.join(row)} |\n{'|---' * len(row)}|")
        cells = (f"{value:.2f}" if isinstance(value, float) else str(value) for value in row.values())
        print(f"| {' | '.join(cells)} |", flush=True)
        kept.append(row)
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps(kept, indent=2))
