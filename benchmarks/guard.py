"""What the guard answers at 10% and 20% wrong, whether its promise holds, and what it costs.

`guard_outputs.jsonl` has model-labelled summaries by flan-t5-large, each with the confidences that it got. The
speed is that of the default run's model.
"""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

from sklearn.metrics import roc_auc_score

import gistline
from benchmarks.default_run import STORE, default_model
from benchmarks.harness import arguments, interleaved, report
from benchmarks.own_outputs import rows_of
from gistline_core.errors import InputError
from gistline_core.inference.manifest import DEFAULT_JUDGE, DEFAULT_RERANK_JUDGE
from gistline_core.scoring.calibration import calibrate, curve

OUTPUTS = Path(__file__).with_name("guard_outputs.jsonl")
DATA = ("sample", "MTS-Dialog")
JUDGES = {"own": "off", "flan-t5-large": DEFAULT_JUDGE, "DeBERTa": DEFAULT_RERANK_JUDGE}
ERROR_RATES = (0.1, 0.2)
SPLITS = 1000

Labelled = list[tuple[float, bool]]
"""Each answer's confidence, and whether it is wrong."""


def labelled(data: str, judge: str, *splits: str) -> Labelled:
    """The stored answers of these splits of a data set, with one kind of confidence. Empty if that was not measured."""
    lines = map(json.loads, OUTPUTS.read_bytes().splitlines())
    return [
        (line["confidence"][judge], line["wrong"])
        for line in lines
        if line["data"] == data and line["split"] in splits and judge in line["confidence"]
    ]


def let_through(answers: Labelled, threshold: float) -> list[bool]:
    """Whether each answer that reaches the threshold is wrong."""
    return [is_wrong for confidence, is_wrong in answers if confidence >= threshold]


def shares_answered() -> Iterator[dict[str, Any]]:
    """For each data set and confidence: the threshold that is best on the validation rows, applied to the test rows."""
    for data in DATA:
        for judge in JUDGES:
            validation, test = labelled(data, judge, "validation"), labelled(data, judge, "test")
            row = {"Data": data, "Confidence": judge, "AUC": ", ".join(map(auc, (validation, test)))}
            for rate in ERROR_RATES:
                points = [point for point in curve(validation) if point.share_wrong <= rate]
                threshold = points[-1].threshold if points else float("inf")
                row[f"At {rate:.0%}: validation"] = describe(validation, threshold)
                row[f"At {rate:.0%}: test"] = describe(test, threshold)
            yield row


def auc(answers: Labelled) -> str:
    """The chance in percent that a right answer has a higher confidence than a wrong one."""
    if not answers:
        return "not measured"
    confidences, wrong = zip(*answers, strict=True)
    return f"{100 - 100 * roc_auc_score(wrong, confidences):.0f}"


def describe(answers: Labelled, threshold: float) -> str:
    """The share that the threshold answers, and the share of those that is wrong."""
    given = let_through(answers, threshold)
    return f"{len(given) / len(answers):.0%}, {mean(given):.0%} wrong" if given else "none"


def promises() -> Iterator[dict[str, Any]]:
    """How often a calibration on a random half of the labelled rows makes a promise, and how often that is broken."""
    for data in DATA:
        pool = labelled(data, "flan-t5-large", "validation", "test")
        for rate in ERROR_RATES:
            shuffler = random.Random(0)
            answered, broken_on_all, broken_on_rest = [], 0, 0
            for _ in range(SPLITS):
                shuffled = shuffler.sample(pool, len(pool))
                half, rest = shuffled[: len(pool) // 2], shuffled[len(pool) // 2 :]
                try:
                    threshold = calibrate(half, rate).threshold
                except InputError:
                    continue
                given = let_through(rest, threshold)
                answered.append(len(given) / len(rest))
                broken_on_rest += sum(given) > rate * len(given)
                broken_on_all += mean(let_through(pool, threshold)) > rate
            yield {
                "Data": data,
                "Labels": len(pool) // 2,
                "At most wrong": rate,
                "Promises": len(answered),
                "% answered": 100 * mean(answered) if answered else 0,
                "Broken on the other half": broken_on_rest,
                "Broken on all rows": broken_on_all,
            }


def speed(folder: Path, model: gistline.Model, rows: int) -> Iterator[dict[str, Any]]:
    """The model's summaries a second on each data set's test rows, without a guard and with each judge."""
    models = {"none": model}
    for judge in ("flan-t5-large", "DeBERTa"):
        models[judge] = gistline.load(model.name, settings={"guard.threshold": 50, "score.judge": JUDGES[judge]})
    for data in DATA:
        texts = [row.source for row in rows_of(folder, data, "test")[:rows]]
        contenders = {name: lambda loaded=loaded, texts=texts: loaded.run(texts) for name, loaded in models.items()}
        yield {"Data": data} | {name: rows / seconds for name, (seconds, _) in interleaved(contenders, 1).items()}


if __name__ == "__main__":
    args = arguments(store=STORE, rows=16)
    report("guard", shares_answered())
    report("guard promises", promises())
    if args.rows:
        report("guard speed", speed(args.data, default_model(args.store), args.rows))
