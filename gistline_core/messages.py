"""gistline's messages and progress bars, on standard error. The libraries' messages are shown only on request."""

import logging
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

log = logging.getLogger("gistline")

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_CURSOR_UP = "\x1b[A"
_CLEAR_LINE = "\r\x1b[K"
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
    """The command with which the user started gistline: `python run.py` or `gistline`."""
    return "python run.py" if Path(sys.argv[0]).name == "run.py" else "gistline"


def visible(text: str) -> str:
    """The text with its control characters written as hex escapes, except for tabs and line feeds.

    This keeps text from the data from driving the terminal.
    """
    return _CONTROL_CHARACTERS.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def show_error(message: str) -> None:
    """Prints the message to standard error, after `Error: `."""
    print(f"Error: {visible(message)}", file=sys.stderr)


class StandardError:
    """A file-like object that writes straight to the file descriptor of standard error.

    It bypasses `sys.stderr.write`, because ZenML replaces that method and stores all that it gets as errors.
    """

    encoding = getattr(sys.stderr, "encoding", None) or "utf-8"

    def write(self, text: str) -> None:
        """Writes the text. Outside a terminal each write becomes a line, so a log gets one for each redrawn bar."""
        if not os.isatty(2):
            text = text.replace(_CURSOR_UP, "").strip()  # a nested bar moves the cursor up
            if text:
                text += "\n"
        with suppress(OSError):  # a log on a full disk must not fail the work that it tells of
            os.write(2, text.encode(self.encoding, "backslashreplace"))

    def flush(self) -> None:
        """Does nothing, since nothing is buffered."""


class _Messages(logging.Handler):
    """The logging handler that prints gistline's messages, and also the libraries' if `verbose` is set."""

    verbose = False

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "gistline" or self.verbose:
            label = "Warning: " if record.levelno == logging.WARNING else ""
            clear_bar = _CLEAR_LINE if os.isatty(2) else ""
            StandardError().write(f"{clear_bar}{label}{visible(self.format(record))}\n")


_messages = _Messages()


def show_messages(verbose: bool) -> None:
    """Starts printing gistline's messages to standard error. With `verbose`, the libraries' are printed too."""
    _messages.verbose = verbose
    logging.getLogger().addHandler(_messages)
    log.setLevel(logging.INFO)
    logging.captureWarnings(True)
    os.environ.setdefault("ZENML_ENABLE_RICH_TRACEBACK", "false")
    if not verbose:
        quiet_libraries()


def quiet_libraries() -> None:
    """Limits Hugging Face's libraries and MLflow to errors, and turns their progress bars off.

    Environment variables that the user has set are kept.
    """
    for name, value in _QUIET_LIBRARIES.items():
        os.environ.setdefault(name, value)
    # If transformers is already imported, as in a notebook, it is too late for the variables.
    if transformers := sys.modules.get("transformers"):
        transformers.logging.disable_progress_bar()


def progress_bar(description: str, total: int | None = None, unit: str = "row", initial: int = 0) -> Any:
    """A tqdm progress bar on standard error, with the time left. It appears only when the work takes a while."""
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
