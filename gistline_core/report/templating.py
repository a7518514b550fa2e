"""The Jinja environment of the templates. In HTML every value is escaped, so that a user's text stays text."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gistline_core.scoring.metrics import figure, in_tables, label


@cache
def environment() -> Environment:
    """The one shared Jinja environment, to which `pages.py` adds its own filters and functions."""
    jinja = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=lambda template: ".html" in (template or ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.filters |= {"label": label, "figure": figure, "in_tables": in_tables}
    return jinja


def render(template: str, **values: Any) -> str:
    """The text of the named template, filled in with these values."""
    return environment().get_template(template).render(**values)
