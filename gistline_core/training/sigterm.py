"""Handles SIGTERM, by which a cluster asks for its machine back. It leaves a short time to save."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from gistline_core.errors import Stopped


def stop() -> NoReturn:
    """Raises `Stopped`. Whoever launched the training adds how to go on, since only its disk can tell."""
    raise Stopped("Training was stopped by SIGTERM.")


@contextmanager
def on_sigterm(action: Callable[[], object]) -> Iterator[None]:
    """Calls `action` on each SIGTERM while the block runs. Outside the main thread, it installs no handler."""
    if threading.current_thread() is not threading.main_thread():  # only the main thread may handle signals
        yield
        return
    previous_handler = signal.signal(signal.SIGTERM, lambda *_: action())
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
