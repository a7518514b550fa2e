"""Greedy generation with t5-small, against transformers' `generate`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import stock
from benchmarks.harness import DATA_SETS, arguments, interleaved, report, splits_of, t5_small
from benchmarks.training import MANIFEST
from gistline_core.inference.loading import load_predictor
from gistline_core.scoring.rouge import measure_rouge
from gistline_core.scoring.statistics import overall

DECODING = {"max_new_tokens": 128, "no_repeat_ngram_size": 3}
STOCK = "stock generate"


def measure() -> Iterator[dict[str, Any]]:
    args, base = arguments(rows=100, rounds=3, stock_batch=16), t5_small()
    systems: dict[str, Any] = {STOCK: stock.Generator(base, args.stock_batch, **DECODING)}
    for title, quantization in {"gistline, float32": "none", "gistline, int8": "int8"}.items():
        systems[title] = load_predictor(base, MANIFEST.with_decoding(**DECODING, quantization=quantization))
    for name in DATA_SETS:
        with TemporaryDirectory() as scratch:
            rows = splits_of(name, args.data, Path(scratch, "splits"), max_eval_rows=args.rows)["test"].table()
            texts, references = rows["source"].to_pylist(), rows["targets"].to_pylist()
        timed = interleaved({title: partial(system.predict, texts) for title, system in systems.items()}, args.rounds)
        stock_seconds, stock_texts = timed[STOCK]
        for title, (seconds, outputs) in timed.items():
            same = sum(ours == theirs for ours, theirs in zip(outputs, stock_texts, strict=True))
            yield {
                "Data": name,
                "Engine": title,
                "Rows/s": len(texts) / seconds,
                "× stock": stock_seconds / seconds,
                "Same text": f"{same}/{len(texts)}",
                "ROUGE-L": overall("rougeL", measure_rouge(outputs, references, ["rougeL"])["rougeL"].rows),
            }


if __name__ == "__main__":
    report("generation", measure())
