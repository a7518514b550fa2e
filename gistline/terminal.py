"""How gistline speaks: results on standard output, messages on standard error, libraries silenced."""

import json
import logging
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_QUIET_LIBRARIES = {
    "TRANSFORMERS_VERBOSITY": "error",
    "DATASETS_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def program() -> str:
    """The command as this user types it."""
    return "python run.py" if Path(sys.argv[0]).name == "run.py" else "gistline"


def visible(text: str) -> str:
    """Users' text cannot drive the terminal: control characters are spelled out."""
    return _CONTROL_CHARACTERS.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def plain(text: str, style: str = "") -> "Text":
    from rich.text import Text

    return Text(visible(text), style=style)


def console() -> "Console":
    from rich.console import Console

    return Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else 110)


def print_facts(facts: Iterable[tuple[str, str]]) -> None:
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for label, text in facts:
        table.add_row(plain(label), plain(text))
    console().print(table)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def show_error(message: str) -> None:
    print(f"Error: {visible(message)}", file=sys.stderr)


class _Messages(logging.Handler):
    """Shows gistline's own messages, and when verbose everyone's."""

    verbose = False

    def emit(self, record: logging.LogRecord) -> None:
        from gistline_core.progress import StandardError

        if record.name == "gistline" or self.verbose:
            label = "Warning: " if record.levelno == logging.WARNING else ""
            clear_bar = "\r\x1b[K" if os.isatty(2) else ""
            StandardError().write(f"{clear_bar}{label}{visible(self.format(record))}\n")


_messages = _Messages()


def show_messages(verbose: bool) -> None:
    _messages.verbose = verbose
    logging.getLogger().addHandler(_messages)
    logging.getLogger("gistline").setLevel(logging.INFO)
    logging.captureWarnings(True)
    os.environ.setdefault("ZENML_ENABLE_RICH_TRACEBACK", "false")
    if not verbose:
        for name, value in _QUIET_LIBRARIES.items():
            os.environ.setdefault(name, value)
