"""The end of a run, for a person at a terminal."""

import shlex

from rich.table import Table

from gistline.cli.terminal import console, plain, print_facts, score_table
from gistline_core.messages import program, visible
from gistline_core.monitoring.drift import Drift
from gistline_core.promotion.gate import loses_to_lead
from gistline_core.report.result import RunResult
from gistline_core.scoring.metrics import figure


def print_summary(result: RunResult) -> None:
    out = console()
    if "predicted" in result.rows:
        print(visible(f"Wrote {result.rows['predicted']:,} predictions by {result.model} to {result.predictions}"))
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
        out.print(
            plain(f"{result.headline}.", "bold green" if result.promoted else "bold yellow"), plain(result.reason)
        )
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
    out.print(plain(f"{result.model}: {drift.reason}", "bold yellow" if drift.detected else "bold"))
    for warning in result.warnings:
        out.print(plain(f"! {warning}", "yellow"))
    out.print(plain(f"Report: {result.report}"), soft_wrap=True)


def _scores(result: RunResult) -> Table:
    table = score_table([f"{result.rows['test']:,} test rows"], result.metrics)
    for title, scores in result.systems.items():
        cells = (figure(scores[name]) if name in scores else "" for name in result.metrics)
        table.add_row(title, *cells, style="bold" if scores is result.metrics else None)
    return table


def _next_commands(result: RunResult) -> list[str]:
    version = result.model
    in_use = result.version == result.champion
    text = "A text with a [MASK] in it." if "perplexity" in result.metrics else "Your text."
    commands = [f"predict {result.name if in_use else version} {shlex.quote(text)}", "dashboard"]
    if in_use:
        return [*commands, f"serve {result.name}"]
    if result.champion:
        return [*commands, f"models compare {result.name}@{result.champion} {version}"]
    metric = result.comparison.metric if result.comparison else None
    worth_it = metric and not loses_to_lead(result.metrics, result.baselines.get("lead", {}), metric)
    return [*commands, f"models {'promote' if worth_it else 'show'} {version}"]


def _shortened(text: str, keep_lines: bool) -> str:
    text = text.strip() if keep_lines else " ".join(text.split())
    return text if len(text) <= 280 else f"{text[:280]} …"
