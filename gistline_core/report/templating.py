"""The Jinja environment of the templates. In HTML every value is escaped, so that a user's text stays text."""

import json
import re
import textwrap
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gistline_core.report.charts import axis
from gistline_core.scoring.metrics import figure, in_tables, label

_MAX_MARKDOWN_CHARACTERS = 10_000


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
    jinja.filters |= {
        "label": label,
        "figure": figure,
        "in_tables": in_tables,
        "clip": _clip,
        "day": _day,
        "markdown": _escape_markdown,
        "quoted": json.dumps,
    }
    jinja.globals |= {"axis": axis}
    return jinja


def render(template: str, **values: Any) -> str:
    """The text of the named template, filled in with these values."""
    return environment().get_template(template).render(**values)


def _clip(text: str, width: int = 700) -> str:
    """The text, cut to `width` characters and an ellipsis if it is longer."""
    return text if len(text) <= width else text[:width] + " …"


def _day(moment: datetime) -> str:
    """A date such as `3 May 2026`."""
    return f"{moment.day} {moment:%B %Y}"


def _escape_markdown(value: object) -> str:
    """The value as one line of text, of bounded length, with Markdown's special characters escaped."""
    line = textwrap.shorten(str(value), _MAX_MARKDOWN_CHARACTERS)
    return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", line)
