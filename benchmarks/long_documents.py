"""Long sources with the untuned t5-small: cut, read in parts, and read in parts one document at a time."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import MANIFEST, T5_SMALL, arguments, download, interleaved, report, rouge_l
from gistline_core.inference.loading import load_predictor
from gistline_core.scoring.bootstrap import estimate


def measure(data: Path, count: int, rounds: int) -> Iterator[dict[str, Any]]:
    meetings = [json.loads(line) for line in (data / "qmsum" / "meetings.jsonl").read_text().splitlines()[:count]]
    texts, references = [one["transcript"] for one in meetings], [[one["summary"]] for one in meetings]
    predictor = load_predictor(download(T5_SMALL), MANIFEST.with_decoding(stop_loops=True, long_inputs="chunk"))
    contenders = {
        "truncate": lambda: predictor.run(texts, long_inputs="truncate"),
        "chunk": lambda: predictor.run(texts),
        "chunk, one document at a time": lambda: [predictor.run([text])[0] for text in texts],
    }
    for title, (seconds, outputs) in interleaved(contenders, rounds).items():
        score = estimate({"rougeL": rouge_l([one.text for one in outputs], references)})["rougeL"]
        yield {
            "Reading": title,
            "ROUGE-L": f"{score.value:.1f} ({score.low:.1f} to {score.high:.1f})",
            "Tokens written": sum(one.tokens for one in outputs) / len(outputs),
            "Seconds": seconds,
        }


if __name__ == "__main__":
    args = arguments(rows=35, rounds=1)
    report("long_documents", measure(args.data, args.rows, args.rounds))
