"""In HTML every value is escaped, so users' text stays text."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gistline_core.scoring.metrics import figure, label


@cache
def environment() -> Environment:
    made = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=lambda template: ".html" in (template or ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    made.filters |= {"label": label, "figure": figure}
    return made


def render(template: str, **values: Any) -> str:
    return environment().get_template(template).render(**values)
