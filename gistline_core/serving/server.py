"""Runs the HTTP server: opens its socket, repeats the background chores, and drains on SIGTERM."""

import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from gistline_core.errors import InputError
from gistline_core.messages import log
from gistline_core.serving.app import build_app
from gistline_core.serving.limits import DRAIN_SECONDS, KEEP_ALIVE_SECONDS
from gistline_core.serving.service import Service
from gistline_core.serving.uvicorn_internals import Connection

_CHORE_SECONDS = 3


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """Opens a listening socket, and returns it with its URL."""
    ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ipv6 else socket.AF_INET, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}.\nChange --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    address, port = listener.getsockname()[:2]
    url_host = f"[{address}]" if ipv6 else address
    return listener, f"http://{url_host}:{port}"


def http_server(app: ASGIApp, drain_seconds: int = DRAIN_SECONDS) -> uvicorn.Server:
    """A server for the application, not yet running, which no idle connection can hold up."""
    config = uvicorn.Config(
        app,
        http=Connection,
        ws="none",
        log_config=None,
        access_log=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=drain_seconds,
    )
    return uvicorn.Server(config)


def serve(service: Service, listener: socket.socket, token: str, chores: Iterable[Callable[[], None]]) -> None:
    """Serves requests until SIGTERM or Ctrl-C, and then drains them and closes the service.

    Meanwhile each chore is called every few seconds, in a thread of its own.
    """
    stopping = threading.Event()
    for chore in chores:
        threading.Thread(target=_repeat, args=(chore, stopping), daemon=True).start()

    with suppress(KeyboardInterrupt):
        http_server(build_app(service, token)).run(sockets=[listener])

    stopping.set()
    service.close()


def _repeat(chore: Callable[[], None], stopping: threading.Event) -> None:
    """Calls the chore every few seconds, until `stopping` is set. A failure is logged once, and ends nothing."""
    last_failure = None
    while not stopping.is_set():
        try:
            chore()
            last_failure = None
        except Exception as error:
            failure = f"{type(error).__name__}: {error}"
            if failure != last_failure:
                log.warning(f"A background task of the server failed, and is tried again every few seconds. {failure}")
            last_failure = failure
        stopping.wait(_CHORE_SECONDS)
