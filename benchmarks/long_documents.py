"""Long sources with the untuned t5-small: cut, read in parts, and read in parts in int8."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import MANIFEST, T5_SMALL, arguments, download, interleaved, report, rouge_l
from gistline_core.models.loading import load_predictor
from gistline_core.scoring.bootstrap import estimate

READINGS: dict[str, dict[str, Any]] = {
    "truncate": {"long_inputs": "truncate"},
    "chunk": {"long_inputs": "chunk"},
    "chunk, int8": {"long_inputs": "chunk", "quantization": "int8"},
}


def measure(data: Path, count: int, rounds: int) -> Iterator[dict[str, Any]]:
    """A table row for each of `READINGS`, on the first `count` meetings of QMSum."""
    meetings = [json.loads(line) for line in (data / "qmsum" / "meetings.jsonl").read_text().splitlines()[:count]]
    texts = [meeting["transcript"] for meeting in meetings]
    references = [[meeting["summary"]] for meeting in meetings]
    plain = MANIFEST.with_decoding(stop_loops=True)
    contenders = {
        title: partial(load_predictor(download(T5_SMALL), plain.with_decoding(**settings)).run, texts)
        for title, settings in READINGS.items()
    }
    for title, (seconds, outputs) in interleaved(contenders, rounds).items():
        score = estimate({"rougeL": rouge_l([output.text for output in outputs], references)})["rougeL"]
        yield {
            "Reading": title,
            "ROUGE-L": f"{score.value:.1f} ({score.low:.1f} to {score.high:.1f})",
            "Tokens written": sum(output.tokens for output in outputs) / len(outputs),
            "Seconds": seconds,
        }


if __name__ == "__main__":
    args = arguments(rows=35, rounds=1)
    report("long_documents", measure(args.data, args.rows, args.rounds))
