"""Writes the HTML report, the drift report and the model card from their templates."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from gistline_core.promotion.explanation import explain, rival_in_words
from gistline_core.registry.version import MODEL_CARD_FILE, REPORT_FILE
from gistline_core.report.charts import thinned
from gistline_core.report.contents import ReportContents
from gistline_core.report.decision_table import decision_notes, decision_table
from gistline_core.report.drift import check_in_words, drift_overview, drift_terms
from gistline_core.report.recipe import recipe, setting_in_words, spelled
from gistline_core.report.refresh import changing_part
from gistline_core.report.result import RunResult
from gistline_core.report.rows import shown_rows
from gistline_core.report.score_warnings import without_settings
from gistline_core.report.templating import environment, render
from gistline_core.scoring.metrics import direction


@dataclass(frozen=True)
class Report:
    """A self-contained HTML file."""

    path: Path


def write_page(contents: ReportContents, folder: Path) -> Report:
    """Writes a run's HTML report into the folder, and returns it."""
    return Report(_write(folder / REPORT_FILE, "report.html.jinja", contents, contents.parameters.report.text))


def write_drift_page(result: RunResult, quotes: bool, folder: Path, run_name: str | None = None) -> Report:
    """Writes a monitoring run's HTML report into the folder, and returns it. Only with `quotes` does it show texts."""
    return Report(_write(folder / REPORT_FILE, "drift.html.jinja", result, quotes, run_name=run_name))


def write_model_card(contents: ReportContents, folder: Path) -> Path:
    """Writes the Markdown model card into the folder, and returns its path."""
    return _write(folder / MODEL_CARD_FILE, "model_card.md.jinja", contents, contents.parameters.report.text)


def _write(path: Path, template: str, run: object, quotes: bool, **values: object) -> Path:
    """Renders a template into the file `path`, and returns the path. `quotes` lets it show text from the data."""
    path.write_text(render(template, run=run, quotes=quotes, today=datetime.now(UTC), **values), encoding="utf-8")
    return path


environment().filters |= {"spelled": spelled, "setting": setting_in_words, "without_settings": without_settings}
environment().globals |= {
    "thinned": thinned,
    "direction": direction,
    "shown_rows": shown_rows,
    "recipe": recipe,
    "changing_part": changing_part,
    "decision_table": decision_table,
    "decision_notes": decision_notes,
    "drift_overview": drift_overview,
    "drift_terms": drift_terms,
    "check_in_words": check_in_words,
    "explain": explain,
    "rival_in_words": rival_in_words,
}
