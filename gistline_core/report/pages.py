"""Writes the HTML report, the drift report and the model card from their templates."""

import json
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from gistline_core.promotion.explanation import explain, rival_in_words
from gistline_core.registry.version import MODEL_CARD_FILE, REPORT_FILE
from gistline_core.report.charts import axis, thinned
from gistline_core.report.contents import ReportContents
from gistline_core.report.decision_table import decision_notes, decision_table
from gistline_core.report.recipe import recipe, spelled
from gistline_core.report.result import RunResult
from gistline_core.report.rows import shown_rows
from gistline_core.report.templating import environment, render
from gistline_core.scoring.metrics import direction

_MAX_MARKDOWN_CHARACTERS = 10_000


@dataclass(frozen=True)
class Report:
    """A self-contained HTML file."""

    path: Path


def write_page(contents: ReportContents, folder: Path) -> Report:
    """Writes a run's HTML report into the folder, and returns it."""
    return Report(_write(folder / REPORT_FILE, "report.html.jinja", contents, contents.parameters.report.text))


def write_drift_page(result: RunResult, quotes: bool, folder: Path) -> Report:
    """Writes a monitoring run's HTML report into the folder, and returns it. Only with `quotes` does it show texts."""
    return Report(_write(folder / REPORT_FILE, "drift.html.jinja", result, quotes))


def write_model_card(contents: ReportContents, folder: Path) -> Path:
    """Writes the Markdown model card into the folder, and returns its path."""
    return _write(folder / MODEL_CARD_FILE, "model_card.md.jinja", contents, contents.parameters.report.text)


def _write(path: Path, template: str, run: object, quotes: bool) -> Path:
    """Renders a template into the file `path`, and returns the path. `quotes` lets it show text from the data."""
    path.write_text(render(template, run=run, quotes=quotes), encoding="utf-8")
    return path


def _clip(text: str, width: int = 700) -> str:
    """The text, cut to `width` characters and an ellipsis if it is longer."""
    return text if len(text) <= width else text[:width] + " …"


def _escape_markdown(value: object) -> str:
    """The value as one line of text, of bounded length, with Markdown's special characters escaped."""
    line = textwrap.shorten(str(value), _MAX_MARKDOWN_CHARACTERS)
    return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", line)


environment().filters |= {
    "clip": _clip,
    "markdown": _escape_markdown,
    "quoted": json.dumps,
    "spelled": spelled,
}
environment().globals |= {
    "axis": axis,
    "thinned": thinned,
    "direction": direction,
    "shown_rows": shown_rows,
    "recipe": recipe,
    "decision_table": decision_table,
    "decision_notes": decision_notes,
    "explain": explain,
    "rival_in_words": rival_in_words,
}
