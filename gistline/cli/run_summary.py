"""Prints the result of a run for a person at a terminal."""

import shlex
from collections.abc import Sequence
from itertools import chain

from rich.table import Table

from gistline.cli.terminal import console, plain, print_facts, score_table, shortened
from gistline_core.messages import program, visible
from gistline_core.monitoring.drift import Drift
from gistline_core.promotion.decision import Decision
from gistline_core.report.decision_table import decision_notes, decision_table
from gistline_core.report.drift import check_in_words, drift_overview
from gistline_core.report.result import RunResult
from gistline_core.scoring.metrics import figure, in_tables

_SHOWN_CHARACTERS = 280
_SHOWN_UNUSUAL_TEXTS = 3
# The table leaves out the first of each pair where it has the second. The report and the JSON have both.
_SIMILAR_METRICS = {"rougeLsum": "rougeL", "gen_len": "gen_words", "at_limit": "gen_words"}


def print_summary(result: RunResult) -> None:
    """Prints what a run produced: a file of predictions, drift checks or scores, or else only the run's id."""
    if "predicted" in result.rows:
        print(visible(f"Wrote {result.rows['predicted']:,} predictions by {result.model} to {result.predictions}"))
    elif result.drift:
        _print_drift(result, result.drift)
    elif result.metrics:
        _print_evaluation(result)
    else:
        console().print(f"Submitted the run {result.run_id}. Follow it in the dashboard.")


def _print_evaluation(result: RunResult) -> None:
    """Prints a run's scores, a sample output, its verdict, warnings and report path, and the commands to try next."""
    out = console()
    out.print()
    out.print(_scores_table(result))
    for sample in result.samples[:1]:
        model = "Model (withheld)" if sample.withheld else "Model"
        texts = {"Source": _one_line(sample.source), "Reference": sample.target, model: sample.prediction}
        print_facts((name, shortened(text.strip(), _SHOWN_CHARACTERS)) for name, text in texts.items())
        out.print()

    if result.reason:
        style = "bold green" if result.promoted else "bold yellow"
        out.print(plain(f"{result.headline}.", style), plain(result.reason))
    if result.truth:
        out.print(plain(result.truth, "bold"))
    for warning in result.warnings:
        out.print(plain(f"! {warning}", "yellow"))
    if result.decision:
        _print_decision(result.decision, result.reason)
    _print_advice(result.next_step, result.advice)

    cached = [name for name, status in result.steps.items() if status == "cached"]
    if cached:
        out.print(plain(f"From the cache: {', '.join(cached)}", "dim"))
    out.print(plain(f"Report: {result.report}"), soft_wrap=True)
    if result.search:
        out.print(plain(f"The best trial's settings, for --config: {result.search.config}"), soft_wrap=True)

    if result.reason:
        out.print("\nNext:")
        for command in _next_commands(result):
            out.print(plain(f"  {program()} {command}", "cyan"), soft_wrap=True)


def _print_advice(next_step: str | None, advice: Sequence[str] = ()) -> None:
    """Prints what to do now, and the best suggestion for a better model."""
    out = console()
    if next_step:
        out.print(plain("What to do:", "bold"), plain(next_step))
    if advice:
        out.print(plain("What would help:", "bold"), plain(advice[0]))


def _print_decision(decision: Decision, gates_reason: str | None) -> None:
    """Prints the model and the LLM side by side, and then whether the one can replace the other."""
    out = console()
    headings, *lines = decision_table(decision)
    table = score_table(map(visible, headings), [])
    for line in lines:
        table.add_row(*map(plain, line))
    out.print(table)
    if notes := " ".join(decision_notes(decision)):
        out.print(plain(notes, "dim"), end="\n\n")

    can_switch = decision.quality == "good_enough" and decision.cheaper is not False
    reason = "" if decision.reason == gates_reason else f"About the model: {decision.reason}"
    out.print(plain(decision.answer, "bold green" if can_switch else "bold yellow"), plain(reason), end="\n\n")


def _print_drift(result: RunResult, drift: Drift) -> None:
    """Prints a monitor run's drift checks, a few unusual texts, the conclusion, warnings and the report's path."""
    out = console()
    table = score_table([f"{result.rows['monitored']:,} texts"], [])
    for heading in ("Expected", "Now", ""):
        table.add_column(heading, justify="right")
    for check in drift.checks:
        flag = "drift" if check.detected else ""
        table.add_row(check_in_words(check), f"{check.expected:.0f}", f"{check.observed:.0f}", flag)
    if drift.checks:
        out.print(table)
        unusual = drift.unusual[:_SHOWN_UNUSUAL_TEXTS]
        texts = (row.source or row.place or f"id {row.id}" for row in unusual)
        print_facts(("Worth labelling", shortened(_one_line(text), _SHOWN_CHARACTERS)) for text in texts)
        out.print()

    out.print(plain(f"{result.model}: {drift.reason}", "bold yellow" if drift.detected else "bold"))
    for warning in result.warnings:
        out.print(plain(f"! {warning}", "yellow"))
    _print_advice(drift_overview(result, drift).next_step.text)
    out.print(plain(f"Report: {result.report}"), soft_wrap=True)


def _shown_metrics(result: RunResult) -> list[str]:
    """The metrics of the terminal's table: the gate's, and each other one that no similar metric stands for."""
    gates_metric = result.comparison.metric if result.comparison else None
    names = chain.from_iterable(in_tables(result.metrics))
    return [name for name in names if name == gates_metric or _SIMILAR_METRICS.get(name) not in result.metrics]


def _scores_table(result: RunResult) -> Table:
    """A table of the test scores, with a row for each system that has any. The run's own model is in bold."""
    metrics = _shown_metrics(result)
    table = score_table([f"{result.rows['test']:,} test rows"], metrics)
    for title, scores in result.systems.items():
        cells = [figure(scores[name]) if name in scores else "" for name in metrics]
        if any(cells):
            table.add_row(title, *cells, style="bold" if scores is result.metrics else None)
    return table


def _next_commands(result: RunResult) -> list[str]:
    """The command of the next step, if it has one, and two for a look at the model. All lack the program's name."""
    version = result.model
    is_champion = result.version == result.champion
    text = "A text with a [MASK] in it." if "perplexity" in result.metrics else "Your text."
    commands = [f"predict {result.name if is_champion else version} {shlex.quote(text)}", "dashboard"]
    return [result.next_command, *commands] if result.next_command else commands


def _one_line(text: str) -> str:
    return " ".join(text.split())
