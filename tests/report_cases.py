"""Reports of every kind, from given scores and a real gate. They need no model."""

import json
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

import numpy as np
import reports

from gistline_core.config import ScoreSettings, load_config
from gistline_core.inference.faithfulness.finding import check_summary
from gistline_core.inference.manifest import Decoding
from gistline_core.inference.outputs import OutputProblems
from gistline_core.monitoring.drift import Drift, DriftCheck, Unusual
from gistline_core.promotion.comparison import Comparison
from gistline_core.promotion.decision import decision_on
from gistline_core.promotion.gate import decide
from gistline_core.promotion.pair import Pair
from gistline_core.promotion.verdict import Rival
from gistline_core.report.result import RunResult
from gistline_core.scoring.baselines import reference_predictions
from gistline_core.scoring.evaluation import SUMMARY_FILE, Evaluation
from gistline_core.scoring.metrics import METRICS_BY_NAME
from gistline_core.scoring.metrics.faithfulness import Faithfulness
from gistline_core.scoring.metrics.metric import Metric
from gistline_core.scoring.predictions import Prediction, Predictions

ROWS = 60
JUDGE = "org/judge"
CHAMPION = Rival(kind="champion", name="support@1")
_OF_SOURCES = ["unsupported", "faithfulness", "copied", "gen_words"]
_LOGGED = {"written_by": "teacher", "prompt_tokens": 600, "completion_tokens": 60, "response_seconds": 2.5}


class GivenFaithfulness(Faithfulness):
    """A judge whose scores come with the predictions. It skips a row whose score is 0."""

    def measure(self, predictions, settings):
        scores = predictions.counts("faithfulness")
        pairs = zip(predictions.rows, scores, strict=True)
        findings = [check_summary(row.text, row.source, [score]) if score else None for row, score in pairs]
        return replace(self.mean_of(scores, f"judge:{JUDGE}@1|", np.sign(scores)), findings=findings)


_GIVEN = {"rougeL": Metric("rougeL", "ROUGE-L"), "faithfulness": GivenFaithfulness("faithfulness", "Faithfulness")}


def system(folder, score=52, doubted=9, seed=0, rows=ROWS, threshold=0, cells=None, **method):
    """An evaluation with this mean ROUGE-L. The judge doubts its first rows, whose confidence is the lowest too."""
    chance = np.random.default_rng(seed)
    noise = chance.normal(0, 8, rows)
    scores = score + np.tile([-12, 0, 12], rows)[:rows] + noise - noise.mean()
    predictions = [
        Prediction(
            source=f"Good morning, this is call {row}. Please send {row + 2} red lamps today, and bill the shop.",
            references=[f"The caller orders {row + 2} lamps."],
            text=f"The caller wants {row + 2} lamps.",
            confidence=20.0 + row,
            withheld=20 + row < threshold,
            columns=cells or {},
            counts={"rougeL": scores[row], "faithfulness": chance.uniform(*((2, 45) if row < doubted else (60, 99)))},
        )
        for row in range(rows)
    ]
    problems = OutputProblems(total=rows, counts={"withheld": sum(row.withheld for row in predictions)})
    settings = ScoreSettings(metrics=_OF_SOURCES if method else ["rougeL", *_OF_SOURCES, "omitted"])
    given = Predictions(rows=predictions, method=method, problems=problems, seconds=0.9 * rows)
    with patch.dict(METRICS_BY_NAME, _GIVEN):
        return Evaluation.write(Path(mkdtemp(dir=folder)), given, settings)


def evaluation(folder, candidate=None, settings=None, guard=None, base_model="google/flan-t5-large", **fields):
    """The contents of an evaluation of `support@2`, with the references and the judge's trial."""
    candidate = candidate or system(folder)
    rows = candidate.summary.rows
    references = system(folder, doubted=rows // 10, rows=rows, **reference_predictions([]).method)
    record = json.loads((references.path / SUMMARY_FILE).read_text())
    record["judge_trial"] = {"references": rows, "doubted": rows // 10, "planted": 60, "caught": 46}
    (references.path / SUMMARY_FILE).write_text(json.dumps(record))
    candidate = candidate.with_references(Path(mkdtemp(dir=folder)), references)

    bare = reports.contents(Path(mkdtemp(dir=folder)), [reports.OPENING])
    changes = {"guard": guard, "base_model": base_model, "decoding": Decoding(num_beams=4)}
    parameters = load_config("summarize", flags=settings).parameters
    return replace(
        bare,
        **{"model": "support@2", "run_name": "support-20260503-0300", **fields},
        parameters=parameters,
        manifest=bare.manifest.model_copy(update=changes),
        profile=bare.profile.model_copy(update={"rows": {"train": 400, "test": rows}}),
        candidate=candidate,
        decision=decision_on(candidate, parameters),
    )


def training(folder, ours=None, theirs=None, rival=CHAMPION, checks=(), **options):
    """The contents of a run whose model met the gate. `ours` and `theirs` are arguments for the two `system`s."""
    candidate, other = system(folder, **ours or {}), system(folder, **{"score": 45, "seed": 1} | (theirs or {}))
    gate = load_config("summarize", flags=options.get("settings")).parameters.gate
    verdict = decide(Pair(candidate, other), rival, gate)
    verdict.checks += checks
    verdict.model = options.get("model", "support@2")
    baselines = {"base" if rival.kind == "untuned" else "champion": other}
    comparison = Comparison.gather(Path(mkdtemp(dir=folder)), candidate, verdict, **baselines)
    return evaluation(folder, comparison, verdict=verdict, **options)


def comparison(folder, ours=None, differences=None, **options):
    """The contents of `models compare support@1 support@2`, which scores no references."""
    rival = Rival(kind="model", name="support@1")
    contents = training(folder, ours, {"doubted": 20}, rival, differences=differences or {}, run_name=None, **options)
    (contents.candidate.path / "references").rename(contents.candidate.path / "unused")
    return contents


def on_logs(folder, doubted, rows=ROWS, **options):
    """The contents of a first training on an LLM's logs, with prices."""
    prices = {"cost.prompt_tokens": 2.5, "cost.completion_tokens": 10, "cost.machine_hour": 0.2}
    ours = {"doubted": doubted, "rows": rows, "cells": _LOGGED}
    return training(folder, ours, {"score": 35, "rows": rows}, Rival(kind="untuned"), settings=prices, **options)


def monitoring(detected=True, **shares):
    """The result of a monitoring run."""
    figures = {"length": (640, 655), "wording": (50, 97 if detected else 52), "unsupported": (4, 19 if detected else 5)}
    checks = [
        DriftCheck(
            name=name,
            label=name,
            expected=expected,
            observed=now,
            p_value=1e-5 if now > 1.5 * expected else 0.4,
            detected=now > 1.5 * expected,
        )
        for name, (expected, now) in figures.items()
    ]
    unusual = [
        Unusual(source="My <b>boiler</b> leaks.", similarity=8, id="ticket-71", answer="The caller wants a boiler."),
        Unusual(source="Where is my visa?", similarity=11, id="ticket-72", withheld=True),
    ]
    drift = Drift(detected=detected, checks=checks, unusual=unusual, **shares)
    rows = {"monitored": 420, "train": 400, "test": ROWS}
    return RunResult(run_id="0ca8d1e7-a1ff", name="support", version=2, drift=drift, reason=drift.reason, rows=rows)
