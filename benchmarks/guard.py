"""What the guard answers at 10% and 20% wrong, whether its promise holds, and what it costs.

`guard_outputs.jsonl` has model-labelled summaries by flan-t5-large, which the default judge reads anew. Each is stored
with the model's own confidence and DeBERTa's. The speed is that of the default run's model.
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
from benchmarks.truth import validation_rows
from gistline_core.config import ScoreSettings
from gistline_core.errors import InputError
from gistline_core.inference.manifest import DEFAULT_JUDGE, DEFAULT_RERANK_JUDGE
from gistline_core.scoring.calibration import calibrate, curve
from gistline_core.scoring.judge_pins import open_judge, pin_judge

OUTPUTS = Path(__file__).with_name("guard_outputs.jsonl")
DATA = ("sample", "MTS-Dialog")
JUDGES = {"own": "off", "flan-t5-large": DEFAULT_JUDGE, "DeBERTa": DEFAULT_RERANK_JUDGE}
ERROR_RATES = (0.1, 0.2)
SPLITS = 1000

Answers = list[dict[str, Any]]
"""The lines of `OUTPUTS`."""
Labelled = list[tuple[float, bool]]
"""Each answer's confidence, and whether it is wrong."""


def judged_answers(folder: Path) -> Answers:
    """The stored answers, with the default judge's confidence added to each."""
    answers = [json.loads(line) for line in OUTPUTS.read_bytes().splitlines()]
    rows = {(data, "validation"): validation_rows(folder, data) for data in DATA}
    rows |= {(data, "test"): rows_of(folder, data, "test") for data in DATA}
    sources = [rows[answer["data"], answer["split"]][answer["row"] - 1].source for answer in answers]

    judge = open_judge(pin_judge(ScoreSettings(), offline=False))
    findings = judge.findings(sources, [answer["summary"] for answer in answers])
    for answer, finding in zip(answers, findings, strict=True):
        answer["confidence"]["flan-t5-large"] = finding.confidence
    return answers


def labelled(answers: Answers, data: str, judge: str, *splits: str) -> Labelled:
    """The answers of these splits of a data set, with one kind of confidence. Empty if that was not measured."""
    return [
        (answer["confidence"][judge], answer["wrong"])
        for answer in answers
        if answer["data"] == data and answer["split"] in splits and judge in answer["confidence"]
    ]


def let_through(answers: Labelled, threshold: float) -> list[bool]:
    """Whether each answer that reaches the threshold is wrong."""
    return [is_wrong for confidence, is_wrong in answers if confidence >= threshold]


def shares_answered(answers: Answers) -> Iterator[dict[str, Any]]:
    """For each data set and confidence: the threshold that is best on the validation rows, applied to the test rows."""
    for data in DATA:
        for judge in JUDGES:
            validation, test = labelled(answers, data, judge, "validation"), labelled(answers, data, judge, "test")
            row = {"Data": data, "Confidence": judge, "AUC": ", ".join(map(auc, (validation, test)))}
            caught = [confidence < 50 for confidence, is_wrong in validation + test if is_wrong]
            row["Wrong and under 50"] = f"{sum(caught)} of {len(caught)}"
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


def promises(answers: Answers) -> Iterator[dict[str, Any]]:
    """How often a calibration on a random half of the labelled rows makes a promise, and how often that is broken."""
    for data in DATA:
        pool = labelled(answers, data, "flan-t5-large", "validation", "test")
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
    judged = judged_answers(args.data)
    report("guard", shares_answered(judged))
    report("guard promises", promises(judged))
    if args.rows:
        report("guard speed", speed(args.data, default_model(args.store), args.rows))
