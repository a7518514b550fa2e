"""Models of three kinds, tuned on the same 400 rows of MTS-Dialog. With `--store`, finished trainings are reused."""

import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gistline
from benchmarks.harness import DATA_SETS, arguments, interleaved, report

ROWS, EPOCHS, TIMED_ROWS = 400, 2, 48
MODELS: dict[str, dict[str, Any]] = {
    "t5-small": {"model": "small"},
    "flan-t5-small": {"model": "google/flan-t5-small"},
    "smollm2": {"config": ["small_lm"]},
}


def measure(name: str, data: Path, rounds: int) -> dict[str, Any]:
    """The table row for one of `MODELS`: its scores after tuning, and its speed in training and in use."""
    rows = DATA_SETS["MTS-Dialog"] | {"path": data / "mts-dialog", "max_train_rows": ROWS}
    settings = {f"data.{key}": value for key, value in rows.items()}
    settings |= {"train.num_train_epochs": EPOCHS, "train.eval_strategy": "no", "search.decoding": False}
    result = gistline.run("summarize", name=name, settings=settings, **MODELS[name])
    texts = list(result.to_dataframe()["source"][:TIMED_ROWS])
    write = partial(gistline.load(f"{name}@{result.version}").predict, texts)
    seconds, _ = interleaved({name: write}, rounds)[name]
    return {
        "Model": name,
        "Untuned ROUGE-L": result.baselines["base"]["rougeL"],
        "ROUGE-1/2/L": " / ".join(f"{result.metrics[f'rouge{kind}']:.1f}" for kind in "12L"),
        "% unsupported": result.metrics["unsupported"],
        "Faithfulness": result.metrics["faithfulness"],
        "Training minutes": ROWS * EPOCHS / float(result.train["examples_per_second"] or 0) / 60,
        "Summaries/s": len(texts) / seconds,
    }


if __name__ == "__main__":
    args = arguments(only=",".join(MODELS), rounds=3, store="")
    with TemporaryDirectory() as temporary:
        os.environ["ZENML_CONFIG_PATH"] = args.store or temporary
        report("families", (measure(name, args.data, args.rounds) for name in args.only.split(",")))
