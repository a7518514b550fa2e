"""Greedy generation with t5-small, against transformers' `generate`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import stock
from benchmarks.harness import (
    DATA_SETS,
    MANIFEST,
    T5_SMALL,
    arguments,
    download,
    interleaved,
    report,
    rouge_l,
    splits_of,
)
from gistline_core.models.loading import load_predictor

DECODING = {"max_new_tokens": 128, "no_repeat_ngram_size": 3}
STOCK_BATCHES = (8, 16, 32)
STOCK = "stock generate"
OURS = {"gistline, float32": "none", "gistline, int8": "int8"}


def measure(name: str, data: Path, count: int, rounds: int) -> Iterator[dict[str, Any]]:
    """A table row for each engine, on `count` test rows of one data set. Stock runs at its fastest batch size."""
    with TemporaryDirectory() as scratch:
        rows = splits_of(name, data, Path(scratch, "splits"))["test"].table().sort_by("key")
        sources, references = rows["source"].to_pylist(), rows["targets"].to_pylist()
    texts = sources[:count]
    base = download(T5_SMALL)
    generator = stock.Generator(base, **DECODING)
    ours = {
        title: load_predictor(base, MANIFEST.with_decoding(**DECODING, quantization=q)) for title, q in OURS.items()
    }

    trials = interleaved({size: partial(generator.predict, texts, size) for size in STOCK_BATCHES}, 1)
    batch = min(trials, key=lambda size: trials[size][0])
    contenders = {STOCK: partial(generator.predict, texts, batch)}
    our_contenders = {title: partial(predictor.predict, texts) for title, predictor in ours.items()}
    timed = interleaved(contenders | our_contenders, rounds)

    stock_seconds, stock_texts = timed[STOCK]
    for title, (seconds, outputs) in timed.items():
        same = sum(text == theirs for text, theirs in zip(outputs, stock_texts, strict=True))
        rouge = ""
        if title in ours:  # on every test row: a few would not show half a point
            rouge = f"{rouge_l(outputs + ours[title].predict(sources[count:]), references).score:.2f}"
        yield {
            "Data": name,
            "Engine": title,
            "Batch": batch if title == STOCK else "",
            "Rows/s": len(texts) / seconds,
            "× stock": stock_seconds / seconds,
            "Same text": f"{same}/{len(texts)}",
            "ROUGE-L": rouge,
        }


if __name__ == "__main__":
    args = arguments(rows=64, rounds=3)
    report("generation", (row for name in DATA_SETS for row in measure(name, args.data, args.rows, args.rounds)))
