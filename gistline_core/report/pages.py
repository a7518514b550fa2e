"""Renders the findings. In HTML every value is escaped, so users' text stays text."""

import json
import re
import shlex
import textwrap
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gistline_core.config import SPLITS, Parameters, load_config
from gistline_core.config.section import flatten
from gistline_core.report.charts import axis, thinned
from gistline_core.report.findings import Findings
from gistline_core.report.result import RunResult
from gistline_core.report.rows import shown_rows
from gistline_core.scoring.metrics import direction, figure, label
from gistline_core.scoring.support.judge import DOUBTFUL
from gistline_core.tasks import TASKS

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
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=".html" in template,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "label": label,
        "clip": _clip,
        "markdown": lambda text: re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", textwrap.shorten(str(text), 10_000)),
        "quoted": json.dumps,
        "figure": figure,
        "unquoted": _unquoted,
        "shareable": str if quotes else _unquoted,
    }
    environment.globals |= {
        "axis": axis,
        "thinned": thinned,
        "direction": direction,
        "shown_rows": shown_rows,
        "recipe": recipe,
        "DOUBTFUL": DOUBTFUL,
    }
    path.write_text(environment.get_template(template).render(run=run, quotes=quotes), encoding="utf-8")
    return path


def _clip(text: str, width: int = 700) -> str:
    return text if len(text) <= width else text[:width] + " …"


def recipe(parameters: Parameters) -> str:
    """The settings that differ from the task's defaults, as a command. Paths say nothing to others."""
    defaults = dict(
        flatten(TASKS[parameters.task].prepare(load_config(parameters.task).with_processes()).model_dump(mode="json"))
    )
    private = (
        "name",
        "promote",
        "output",
        "data.path",
        "data.corrections",
        "train.checkpoint_dir",
        *(f"data.{one}" for one in SPLITS),
    )
    changed = {
        key: value
        for key, value in flatten(parameters.model_dump(mode="json"))
        if value != defaults.get(key) and key not in private
    }
    flags = [f"--set {shlex.quote(f'{key}={json.dumps(value, ensure_ascii=False)}')}" for key, value in changed.items()]
    return " \\\n  ".join([f"gistline --pipeline {parameters.task} --data DATA", *flags])


def _unquoted(message: str) -> str:
    """Without what it quotes from the data."""
    return re.sub(r"""(?<!\w)(['"]).*(\1|…)(?!\w)|(?<=loses: ).*""", "…", message)
