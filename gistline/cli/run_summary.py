"""The end of a run, for a person at a terminal."""

import shlex

from rich.table import Table

from gistline.cli.terminal import console, plain, print_facts, program, score_table
from gistline_core.messages import visible
from gistline_core.report.result import RunResult
from gistline_core.scoring.drift import Drift
from gistline_core.scoring.gate import loses_to_lead
from gistline_core.scoring.metrics import figure

_BASELINES = {"lead": "Lead sentences", "base": "Untuned", "incumbent": "Incumbent", "champion": "Champion"}


def print_summary(result: RunResult) -> None:
    out = console()
    if "predicted" in result.rows:
        model = f"{result.name}@{result.version}" if result.version else result.name
        print(visible(f"Wrote {result.rows['predicted']:,} predictions by {model} to {result.predictions}"))
        return
    if result.drift:
        _print_drift(result, result.drift)
        return
    if not result.metrics:
        out.print(f"Submitted the run {result.run_id}. Follow it in the dashboard.")
        return
    out.print()
    out.print(_scores(result))
    for sample in result.samples:
        texts = {"Source": sample.source, "Reference": sample.target, "Model": sample.prediction}
        print_facts((name, _shortened(text, keep_lines=name != "Source")) for name, text in texts.items())
        out.print()
    if result.reason:
        standing = "is now the champion." if result.promoted else "was not promoted."
        headline = "Nothing new." if result.version == result.champion and not result.promoted else None
        headline = headline or f"{result.name}@{result.version} {standing}"
        out.print(plain(headline, "bold green" if result.promoted else "bold yellow"), plain(result.reason))
    for warning in result.warnings:
        out.print(plain(f"! {warning}", "yellow"))
    if cached := [name for name, status in result.steps.items() if status == "cached"]:
        out.print(plain(f"From the cache: {', '.join(cached)}", "dim"))
    out.print(plain(f"Report: {result.report}"), soft_wrap=True)
    if result.search:
        out.print(plain(f"The best trial's settings, for --config: {result.search.config}"), soft_wrap=True)
    if result.reason:
        out.print("\nNext:")
        for command in _next_commands(result):
            out.print(plain(f"  {program()} {command}", "cyan"), soft_wrap=True)


def _print_drift(result: RunResult, drift: Drift) -> None:
    out, table = console(), score_table([f"{result.rows['monitored']:,} texts"], [])
    for heading in ("Expected", "Now", ""):
        table.add_column(heading, justify="right")
    for check in drift.checks:
        table.add_row(check.label, f"{check.expected:.0f}", f"{check.observed:.0f}", "drift" * check.detected)
    if drift.checks:
        out.print(table)
        print_facts(("Worth labelling", _shortened(row.source, keep_lines=False)) for row in drift.unusual[:3])
        out.print()
    out.print(plain(f"{result.name}@{result.version}: {drift.reason}", "bold yellow" if drift.detected else "bold"))
    for warning in result.warnings:
        out.print(plain(f"! {warning}", "yellow"))
    out.print(plain(f"Report: {result.report}"), soft_wrap=True)


def _scores(result: RunResult) -> Table:
    table = score_table([f"{result.rows['test']:,} test rows"], result.metrics)
    systems = {title: result.baselines[key] for key, title in _BASELINES.items() if key in result.baselines}
    for title, scores in (({"References": result.references} if result.references else {}) | systems).items():
        table.add_row(title, *(figure(scores[name]) if name in scores else "" for name in result.metrics))
    ours = map(figure, result.metrics.values())
    table.add_row("Tuned" if result.reason else "Model", *ours, style="bold")
    return table


def _next_commands(result: RunResult) -> list[str]:
    version = f"{result.name}@{result.version}"
    in_use = result.version == result.champion
    text = "A text with a [MASK] in it." if "perplexity" in result.metrics else "Your text."
    commands = [f"predict {result.name if in_use else version} {shlex.quote(text)}", "dashboard"]
    if in_use:
        return [*commands, f"models list {result.name}"]
    if result.champion:
        return [*commands, f"models compare {result.name}@{result.champion} {version}"]
    metric = result.comparison.metric if result.comparison else None
    worth_it = metric and not loses_to_lead(result.metrics, result.baselines.get("lead", {}), metric)
    return [*commands, f"models {'promote' if worth_it else 'show'} {version}"]


def _shortened(text: str, keep_lines: bool) -> str:
    text = text.strip() if keep_lines else " ".join(text.split())
    return text if len(text) <= 280 else f"{text[:280]} …"
