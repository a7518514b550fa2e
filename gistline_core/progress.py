"""What a person sees while waiting: one logger, and progress bars."""

import logging
import os
import sys
from typing import Any

from tqdm import tqdm

log = logging.getLogger("gistline")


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


def progress_bar(description: str, total: int | None = None, unit: str = "row", initial: int = 0) -> Any:
    """A bar with the time left. It appears only when the work takes a while."""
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
