"""The default judge's speed and AUC, against a plain transformers script that asks the same model the same claims."""

import json
import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import stock
from benchmarks.faithfulness import PUBLIC_SETS, auc
from benchmarks.harness import arguments, download, interleaved, report
from gistline_core.config import ScoreSettings
from gistline_core.inference.faithfulness.claims import claims_in
from gistline_core.inference.faithfulness.judges.yes_no import QUESTION
from gistline_core.inference.manifest import DEFAULT_JUDGE
from gistline_core.inference.sentences import split_sentences
from gistline_core.scoring.judge_pins import open_judge, pin_judge

PLAIN, OURS = "plain script", "gistline"


def balanced_sample(file: Path, count: int) -> list[dict[str, Any]]:
    """A seeded sample of a labelled set's rows, of which half are faithful."""
    lines = [json.loads(line) for line in file.read_bytes().splitlines()]
    halves = ([line for line in lines if line["faithful"] == label] for label in (True, False))
    return [line for half in halves for line in random.Random(0).sample(half, count // 2)]


def measure(data: Path, count: int, rounds: int) -> Iterator[dict[str, Any]]:
    """A table row for each set that people have judged, and one for all."""
    judge = open_judge(pin_judge(ScoreSettings(judge=DEFAULT_JUDGE), offline=False))
    plain_judge = stock.Judge(download(DEFAULT_JUDGE))

    def ours(rows: list[dict[str, Any]]) -> list[float]:
        findings = judge.findings([row["source"] for row in rows], [row["summary"] for row in rows])
        return [finding.confidence for finding in findings]

    def plain(rows: list[dict[str, Any]]) -> list[float]:
        scores = []
        for row in rows:
            claims = [claim for sentence in split_sentences(row["summary"]) for claim in claims_in(sentence)]
            scores.append(min(plain_judge.yes([row["source"] + QUESTION.format(claim=claim) for claim in claims])))
        return scores

    labels, seconds, scores = [], {PLAIN: 0.0, OURS: 0.0}, {PLAIN: [], OURS: []}
    for name in PUBLIC_SETS:
        rows = balanced_sample(data / "faithfulness" / f"{name}.jsonl", count)
        timed = interleaved({PLAIN: partial(plain, rows), OURS: partial(ours, rows)}, rounds)
        labels += [row["faithful"] for row in rows]
        for who, (taken, given) in timed.items():
            seconds[who] += taken
            scores[who] += given
        yield _row(name, labels[-len(rows) :], timed)
    yield _row("All", labels, {who: (seconds[who], scores[who]) for who in seconds})


def _row(name: str, labels: list[bool], timed: dict[str, tuple[float, list[float]]]) -> dict[str, Any]:
    """A table row, from each contender's seconds and scores."""
    row: dict[str, Any] = {"Data": name}
    for who, (seconds, scores) in timed.items():
        row |= {f"{who}: summaries/s": len(labels) / seconds, f"{who}: AUC": auc(np.array(scores), np.array(labels))}
    return row | {"×": timed[PLAIN][0] / timed[OURS][0]}


if __name__ == "__main__":
    args = arguments(rows=20, rounds=1)
    report("judging", measure(args.data, args.rows, args.rounds))
