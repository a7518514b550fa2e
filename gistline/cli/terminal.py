"""Results, on standard output."""

import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from gistline_core.messages import visible

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text


def plain(text: str, style: str = "") -> "Text":
    from rich.text import Text

    return Text(visible(text), style=style)


def console() -> "Console":
    from rich.console import Console

    return Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else 110)


def score_table(headings: Iterable[str], metrics: Iterable[str]) -> "Table":
    from rich import box
    from rich.table import Column, Table

    from gistline_core.scoring.metrics import label

    columns = [Column(heading, overflow="fold") for heading in headings]
    columns += [Column(plain(label(name)), justify="right") for name in metrics]
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def print_facts(facts: Iterable[tuple[str, str]]) -> None:
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for label, text in facts:
        table.add_row(plain(label), plain(text))
    console().print(table)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=lambda record: record.model_dump(mode="json")))
