"""Prints results on standard output: tables, labelled facts and JSON."""

import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from gistline_core.messages import visible

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

_WIDTH_WITHOUT_TERMINAL = 110


def plain(text: str, style: str = "") -> "Text":
    """The text as a rich `Text` that is safe to print: no markup is read, and no control character takes effect."""
    from rich.text import Text

    return Text(visible(text), style=style)


def console() -> "Console":
    """A rich console on standard output, with markup, highlighting and emoji turned off."""
    from rich.console import Console

    width = None if sys.stdout.isatty() else _WIDTH_WITHOUT_TERMINAL
    return Console(highlight=False, markup=False, emoji=False, width=width)


def score_table(headings: Iterable[str], metrics: Iterable[str]) -> "Table":
    """An empty table with a column for each heading, then a right-aligned column for each metric."""
    from rich import box
    from rich.table import Column, Table

    from gistline_core.scoring.metrics import label

    columns = [Column(heading, overflow="fold") for heading in headings]
    columns += [Column(plain(label(name)), justify="right") for name in metrics]
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def print_facts(facts: Iterable[tuple[str, str]]) -> None:
    """Prints (label, text) pairs as two aligned columns."""
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for label, text in facts:
        table.add_row(plain(label), plain(text))
    console().print(table)


def shortened(text: str, width: int) -> str:
    """The text, cut to `width` characters and an ellipsis if it is longer."""
    return text if len(text) <= width else f"{text[:width]} …"


def size_text(size_bytes: int) -> str:
    """A size in decimal units, such as `4.6 MB` or `1.2 GB`."""
    return f"{size_bytes / 1e9:.1f} GB" if size_bytes >= 1e9 else f"{size_bytes / 1e6:.1f} MB"


def print_json(value: object) -> None:
    """Prints a value as indented JSON. The value may be, or contain, pydantic models."""
    print(json.dumps(value, indent=2, default=lambda record: record.model_dump(mode="json")))
