"""How well the rules, the judge and the estimate of wrong summaries agree with labels.

`--split validation` measures the own outputs on which the method was chosen, and `--judge` names another judge.
"""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.harness import arguments, report
from benchmarks.own_outputs import REFERENCE, Labelled, own_outputs
from gistline_core.config import ScoreSettings
from gistline_core.inference.faithfulness.finding import Finding
from gistline_core.inference.faithfulness.judge import Judge
from gistline_core.inference.manifest import DEFAULT_JUDGE
from gistline_core.scoring.judge_pins import open_judge, pin_judge
from gistline_core.scoring.judge_trial import try_judge, wrong_share

PUBLIC_SETS = ["dialogues", "news-validation", "sales-calls"]
Judged = list[tuple[Labelled, Finding]]


def auc(scores: Any, faithful: Any) -> float:
    """The area under the ROC curve, in percent, of the scores against the boolean labels."""
    return float(100 * mannwhitneyu(scores[faithful], scores[~faithful]).statistic / faithful.sum() / (~faithful).sum())


def judged_by(judge: Judge, rows: list[Labelled]) -> Judged:
    """Each row with the judge's finding."""
    findings = judge.findings([row.source for row in rows], [row.summary for row in rows])
    return list(zip(rows, findings, strict=True))


def agreement(title: str, judged: Judged) -> dict[str, Any]:
    """A table row on how the findings agree with the labels. The interval comes from resampling the sources."""
    faithful = np.array([row.faithful for row, _ in judged])
    scores = np.array([finding.confidence for _, finding in judged])
    doubted = np.array([finding.doubted_by_judge for _, finding in judged])
    flagged = np.array([bool(finding.unsupported) for _, finding in judged])

    sources = np.array([row.source for row, _ in judged], object)
    groups = [np.flatnonzero(sources == source) for source in dict.fromkeys(sources)]
    draws = np.random.default_rng(0).integers(len(groups), size=(1000, len(groups)))
    samples = (np.concatenate([groups[group] for group in draw]) for draw in draws)
    low, high = np.nanpercentile([auc(scores[rows], faithful[rows]) for rows in samples], [2.5, 97.5])
    return {
        "Data": title,
        "Wrong, right": f"{(~faithful).sum()}, {faithful.sum()}",
        "AUC": f"{auc(scores, faithful):.1f} ({low:.0f}–{high:.0f})",
        "Doubted: wrong, right": f"{doubted[~faithful].mean():.1%}, {doubted[faithful].mean():.1%}",
        "Flagged: wrong, right": f"{flagged[~faithful].mean():.1%}, {flagged[faithful].mean():.1%}",
    }


def own_agreement(judged: Judged) -> Iterator[dict[str, Any]]:
    """The table rows for gistline's own models: with the references counted in three ways, and by data."""
    as_right = [(row._replace(faithful=row.faithful or row.system == REFERENCE), finding) for row, finding in judged]
    yield agreement("Own outputs, and the references as right", as_right)
    yield agreement("Own outputs, and the references as labelled", judged)
    yield agreement("Own outputs alone", [(row, finding) for row, finding in judged if row.system != REFERENCE])
    for data in dict.fromkeys(row.data for row, _ in judged):
        yield agreement(f"{data}, references as labelled", [pair for pair in judged if pair[0].data == data])


def estimates(judge: Judge, judged: Judged) -> Iterator[dict[str, Any]]:
    """A table row for each model: the share of its summaries that a run would call wrong, and the labelled share."""
    by_system: dict[str, dict[str, Judged]] = {}
    for row, finding in judged:
        by_system.setdefault(row.data, {}).setdefault(row.system, []).append((row, finding))

    for data, systems in by_system.items():
        references, findings = zip(*systems.pop(REFERENCE), strict=True)
        trial = try_judge(judge, [row.source for row in references], findings, seed=0)
        for system, outputs in systems.items():
            doubted = sum(finding.doubted_by_judge for _, finding in outputs)
            wrong = wrong_share(doubted, len(outputs), trial)
            yield {
                "Model": f"{data}, {system}",
                "Planted errors caught": f"{trial.caught} of {trial.planted}",
                "References doubted": f"{trial.doubted} of {trial.references}",
                "Outputs doubted": f"{doubted} of {len(outputs)}",
                "Estimate": f"{wrong.share:.0%} ({wrong.low:.0%} to {wrong.high:.0%})" if wrong else "cannot tell",
                "Labelled wrong": f"{np.mean([not row.faithful for row, _ in outputs]):.0%}",
            }


def public_agreement(judge: Judge, folder: Path) -> Iterator[dict[str, Any]]:
    """A table row for each set that people have judged."""
    for name in PUBLIC_SETS:
        lines = map(json.loads, (folder / "faithfulness" / f"{name}.jsonl").read_bytes().splitlines())
        rows = [Labelled(line["source"], line["summary"], line["faithful"]) for line in lines]
        yield agreement(name, judged_by(judge, rows))


def costs(judge: Judge, folder: Path) -> Iterator[dict[str, Any]]:
    """A table row for each kind of source: the CPU seconds that a summary takes, on a few different sources."""
    files = {name: (f"faithfulness/{name}.jsonl", "source", 18) for name in PUBLIC_SETS}
    for name, (file, column, count) in (files | {"QMSum": ("qmsum/meetings.jsonl", "transcript", 4)}).items():
        lines = map(json.loads, (folder / file).read_bytes().splitlines())
        summaries = dict(list({line[column]: line["summary"] for line in lines}.items())[:count])
        start = time.process_time()
        judge.findings(list(summaries), list(summaries.values()))
        yield {
            "Data": name,
            "Words in a source": round(np.mean([len(source.split()) for source in summaries])),
            "CPU seconds a row": (time.process_time() - start) / len(summaries),
        }


def main() -> None:
    args = arguments(split="test", judge=DEFAULT_JUDGE)
    judge = open_judge(pin_judge(ScoreSettings(judge=args.judge), offline=False))
    report("faithfulness_costs", costs(judge, args.data))
    own = judged_by(judge, own_outputs(args.data, args.split))
    report("faithfulness_own", own_agreement(own))
    report("faithfulness_estimates", estimates(judge, own))
    report("faithfulness_public", public_agreement(judge, args.data))


if __name__ == "__main__":
    main()
