"""Renders the findings."""

import json
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from jinja2 import pass_context

from gistline_core.report.charts import axis, thinned
from gistline_core.report.findings import Findings
from gistline_core.report.recipe import recipe, spelled
from gistline_core.report.result import RunResult
from gistline_core.report.rows import shown_rows
from gistline_core.report.templating import environment, render
from gistline_core.scoring.judge import DOUBTFUL
from gistline_core.scoring.metrics import direction

REPORT_FILE = "report.html"
MODEL_CARD_FILE = "model_card.md"


@dataclass(frozen=True)
class Report:
    """A self-contained HTML file."""

    path: Path


def write_page(findings: Findings, folder: Path) -> Report:
    return Report(_write(folder / REPORT_FILE, "report.html.jinja", findings, findings.parameters.report.text))


def write_drift_page(result: RunResult, quotes: bool, folder: Path) -> Report:
    return Report(_write(folder / REPORT_FILE, "drift.html.jinja", result, quotes))


def write_model_card(findings: Findings, folder: Path) -> Path:
    return _write(folder / MODEL_CARD_FILE, "model_card.md.jinja", findings, findings.parameters.report.text)


def _write(path: Path, template: str, run: object, quotes: bool) -> Path:
    """`quotes` says whether the data's text may be shown."""
    path.write_text(render(template, run=run, quotes=quotes), encoding="utf-8")
    return path


def _clip(text: str, width: int = 700) -> str:
    return text if len(text) <= width else text[:width] + " …"


def _unquoted(message: str) -> str:
    """Without what it quotes from the data."""
    message = re.sub(r"""(?<!\w)(['"]).*(\1|…)(?!\w)""", "…", re.sub(r"loses: .*", "loses.", message))
    return message.replace(", such as …", "")


environment().filters |= {
    "clip": _clip,
    "markdown": lambda text: re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", textwrap.shorten(str(text), 10_000)),
    "quoted": json.dumps,
    "spelled": spelled,
    "unquoted": _unquoted,
    "shareable": pass_context(lambda context, text: str(text) if context["quotes"] else _unquoted(text)),
}
environment().globals |= {
    "axis": axis,
    "thinned": thinned,
    "direction": direction,
    "shown_rows": shown_rows,
    "recipe": recipe,
    "DOUBTFUL": DOUBTFUL,
}
