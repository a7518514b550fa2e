"""The default run's model as it is served, against `generate`, CTranslate2, OpenVINO and ONNX Runtime.

`--python` is that of an environment with `peer_requirements.txt`, which `make bench` installs.
"""

import json
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gistline
from benchmarks import stock
from benchmarks.default_run import STORE, default_model
from benchmarks.harness import ROOT, arguments, download, gain_with_interval, interleaved, report, rouge_l
from benchmarks.own_outputs import rows_of
from benchmarks.peer_engines import ENGINES
from gistline_core.inference.manifest import Manifest
from gistline_core.models.folder import read_manifest
from gistline_core.scoring.bootstrap import paired_test

STOCK, OURS = "generate, float32", "gistline"
BATCHES = (4, 8, 16)
ROWS_TO_CHOOSE_A_BATCH = 16

Summarize = Callable[[list[str], int], list[str]]
"""From texts and a batch size to summaries."""


def copy_for_peers(folder: Path, manifest: Manifest, copy: Path) -> Path:
    """A model folder that transformers 4 reads: the base model's own files, with the tuned weights."""
    copy.mkdir()
    for file in download(manifest.base_model).iterdir():
        (copy / file.name).symlink_to(folder / file.name if file.suffix == ".safetensors" else file)
    return copy


@contextmanager
def peer(name: str, python: Path, folder: Path, prefix: str, decoding: dict[str, int]) -> Iterator[Summarize]:
    """A context in which one of the `ENGINES` runs in a process of its own."""
    command = [python, "-P", ROOT / "benchmarks" / "peer_engines.py", name, folder]
    with (
        TemporaryDirectory() as scratch,
        subprocess.Popen([*command, scratch], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process,
    ):

        def summarize(texts: list[str], batch: int) -> list[str]:
            request = {"prompts": [prefix + text for text in texts], "batch": batch, **decoding}
            print(json.dumps(request), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        summarize(["A first text, whose time includes the conversion."], 1)
        yield summarize


def fastest_batch(summarize: Summarize, texts: list[str]) -> int:
    """The one of the `BATCHES` in which a few of the texts take the least time."""
    trials = interleaved({size: partial(summarize, texts[:ROWS_TO_CHOOSE_A_BATCH], size) for size in BATCHES}, 1)
    return min(trials, key=lambda size: trials[size][0])


def measure(model: gistline.Model, data: Path, python: Path, rounds: int) -> Iterator[dict[str, Any]]:
    """A table row for each engine, on the sample's test rows."""
    rows = rows_of(data, "sample", "test")
    texts, references = [row.source for row in rows], [row.references for row in rows]
    manifest = read_manifest(model.folder)
    decoding = manifest.decoding.model_dump(include={"num_beams", "max_new_tokens"})

    with ExitStack() as stack:
        folder = copy_for_peers(model.folder, manifest, Path(stack.enter_context(TemporaryDirectory()), "model"))
        others: dict[str, Summarize] = {STOCK: stock.Generator(model.folder, **decoding, early_stopping=True).predict}
        for name in ENGINES:
            others[f"{name}, int8"] = stack.enter_context(peer(name, python, folder, manifest.prefix, decoding))

        batches = {name: fastest_batch(summarize, texts) for name, summarize in others.items()}
        contenders = {name: partial(summarize, texts, batches[name]) for name, summarize in others.items()}
        timed = interleaved(contenders | {OURS: partial(model.predict, texts)}, rounds)

    stock_seconds, stock_texts = timed[STOCK]
    for name, (seconds, outputs) in timed.items():
        test = paired_test(rouge_l(outputs, references), rouge_l(stock_texts, references))
        yield {
            "Engine": name,
            "Batch": batches.get(name, ""),
            "Rows/s": len(texts) / seconds,
            "× generate": stock_seconds / seconds,
            "ROUGE-L": test.ours,
            "Gain": gain_with_interval(test),
        }


if __name__ == "__main__":
    args = arguments(store=STORE, python=ROOT / "build" / "peers" / "bin" / "python", rounds=2)
    report("peers", measure(default_model(args.store), args.data, args.python, args.rounds))
