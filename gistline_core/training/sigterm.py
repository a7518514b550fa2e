"""Handles SIGTERM, by which a cluster asks for its machine back. It leaves a short time to save."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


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
