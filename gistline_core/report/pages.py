"""Renders the findings. In HTML every value is escaped, so users' text stays text."""

import json
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gistline_core.report.charts import axis, thinned
from gistline_core.report.findings import Findings
from gistline_core.scoring.metrics import direction, label

REPORT_FILE = "report.html"
MODEL_CARD_FILE = "model_card.md"


@dataclass(frozen=True)
class Report:
    """A self-contained HTML file."""

    path: Path


def write_page(findings: Findings, folder: Path) -> Report:
    (folder / REPORT_FILE).write_text(_render("report.html.jinja", findings), encoding="utf-8")
    return Report(folder / REPORT_FILE)


def write_model_card(findings: Findings, folder: Path) -> Path:
    (folder / MODEL_CARD_FILE).write_text(_render("model_card.md.jinja", findings), encoding="utf-8")
    return folder / MODEL_CARD_FILE


def _render(template: str, findings: Findings) -> str:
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
    }
    environment.globals |= {"axis": axis, "thinned": thinned, "direction": direction}
    return environment.get_template(template).render(run=findings)


def _clip(text: str, width: int = 700) -> str:
    return text if len(text) <= width else text[:width] + " …"
