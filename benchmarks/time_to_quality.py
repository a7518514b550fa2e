"""The time until a default run has its final weights, against a plain script that trains to the same score."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gistline
from benchmarks.default_run import STORE, default_model
from benchmarks.harness import ROOT, arguments, download, gain_with_interval, report, rouge_l
from benchmarks.own_outputs import rows_of
from gistline.launch.run import result_of
from gistline.launch.stack import connected
from gistline_core.data.readers.paths import SAMPLES
from gistline_core.models.folder import read_manifest
from gistline_core.models.loading import load_predictor
from gistline_core.scoring.bootstrap import paired_test

_SHORTEST_STEP_SECONDS = 5


def steps_of(run: Any) -> Iterator[dict[str, Any]]:
    """A table row for each step that took some time, and one for the whole run."""
    for name, step in sorted(run.steps.items(), key=lambda pair: pair[1].start_time):
        if (seconds := (step.end_time - step.start_time).total_seconds()) >= _SHORTEST_STEP_SECONDS:
            yield {"Step": name, "Seconds": round(seconds)}
    yield {"Step": "All", "Seconds": round((run.end_time - run.start_time).total_seconds())}


def seconds_to_weights(run: Any) -> float:
    """The time from the run's start to the end of its training, less the tests of baselines that came before that."""
    trained = run.steps["train_model"].end_time
    tests = [step for name, step in run.steps.items() if name.startswith(("predict_", "evaluate_"))]
    testing = sum((step.end_time - step.start_time).total_seconds() for step in tests if step.end_time <= trained)
    return (trained - run.start_time).total_seconds() - testing


def race(run: Any, model: gistline.Model, data: Path) -> Iterator[dict[str, Any]]:
    """A table row for the plain script and one for the run. Both models are tested alike, outside that time."""
    manifest = read_manifest(model.folder)
    rows = rows_of(data, "sample", "test")
    texts, references = [row.source for row in rows], [row.references for row in rows]

    script = [sys.executable, "-P", ROOT / "benchmarks" / "plain_training.py", download(manifest.base_model)]
    script += [Path(SAMPLES, "summarize", "train.jsonl"), str(result_of(run).plan.epochs)]
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run([*script, folder], stdout=subprocess.DEVNULL, check=True)
        their_seconds = time.perf_counter() - start
        theirs = rouge_l(load_predictor(Path(folder), manifest, keep_engine=False).predict(texts), references)

    our_seconds = seconds_to_weights(run)
    test = paired_test(rouge_l(model.predict(texts), references), theirs)
    yield {"What": "plain script", "Seconds": their_seconds, "×": 1.0, "ROUGE-L": test.theirs, "Gain": ""}
    yield {
        "What": "gistline",
        "Seconds": our_seconds,
        "×": their_seconds / our_seconds,
        "ROUGE-L": test.ours,
        "Gain": gain_with_interval(test),
    }


if __name__ == "__main__":
    args = arguments(store=STORE)
    champion = default_model(args.store)
    with connected(None) as client:
        first_run = client.list_pipeline_runs(sort_by="asc:created", hydrate=True).items[0]
        report("steps of a default run", steps_of(first_run))
        report("time_to_quality", race(first_run, champion, args.data))
