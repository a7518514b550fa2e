"""gistline's messages and progress bars, on standard error. Its libraries' are shown only when asked for."""

import logging
import os
import re
import sys
from pathlib import Path
from typing import Any

log = logging.getLogger("gistline")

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


def show_error(message: str) -> None:
    print(f"Error: {visible(message)}", file=sys.stderr)


class StandardError:
    """Standard error itself. ZenML replaces `sys.stderr.write` and stores all it gets as errors."""

    encoding = getattr(sys.stderr, "encoding", None) or "utf-8"

    def write(self, text: str) -> None:
        if not os.isatty(2):  # a log file gets a line for each redrawn bar
            text = text.replace("\x1b[A", "").strip()  # a bar within a bar moves the cursor up
            text += "\n" * bool(text)
        os.write(2, text.encode(self.encoding, "backslashreplace"))

    def flush(self) -> None:
        """Nothing is buffered."""


class _Messages(logging.Handler):
    verbose = False

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "gistline" or self.verbose:
            label = "Warning: " if record.levelno == logging.WARNING else ""
            clear_bar = "\r\x1b[K" if os.isatty(2) else ""
            StandardError().write(f"{clear_bar}{label}{visible(self.format(record))}\n")


_messages = _Messages()


def show_messages(verbose: bool) -> None:
    _messages.verbose = verbose
    logging.getLogger().addHandler(_messages)
    log.setLevel(logging.INFO)
    logging.captureWarnings(True)
    os.environ.setdefault("ZENML_ENABLE_RICH_TRACEBACK", "false")
    if not verbose:
        quiet_libraries()


def quiet_libraries() -> None:
    for name, value in _QUIET_LIBRARIES.items():
        os.environ.setdefault(name, value)
    if transformers := sys.modules.get("transformers"):  # too late for the variables, as in a notebook
        transformers.logging.disable_progress_bar()


def progress_bar(description: str, total: int | None = None, unit: str = "row", initial: int = 0) -> Any:
    """A bar with the time left. It appears only when the work takes a while."""
    from tqdm import tqdm

    terminal = os.isatty(2)
    return tqdm(
        desc=description,
        total=total,
        initial=initial,
        unit=unit,
        file=StandardError(),
        ncols=min(100, os.get_terminal_size(2).columns or 100) if terminal else 100,
        delay=1 if terminal else 30,
        mininterval=0.2 if terminal else 30,
        maxinterval=60,
        smoothing=0.05,
        leave=not terminal,
        disable=not log.isEnabledFor(logging.INFO),
    )
