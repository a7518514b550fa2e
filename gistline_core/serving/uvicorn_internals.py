"""A connection that cannot wait for ever. uvicorn has no limit on the time before a request's header is whole."""

import asyncio
import os
import sys
import time
from typing import cast

from uvicorn.protocols.http.h11_impl import H11Protocol

from gistline_core.serving import limits


def most_connections() -> int:
    """The number of connections that may be open: three quarters of the files that this process may open, at most."""
    if sys.platform == "win32":
        return limits.MAX_CONNECTIONS
    return min(limits.MAX_CONNECTIONS, os.sysconf("SC_OPEN_MAX") * 3 // 4)


class Connection(H11Protocol):
    """An HTTP connection that is closed if its next request does not come in time, or if a newer one needs its place.

    A connection whose request is being handled is never closed here.
    """

    _closing: asyncio.TimerHandle | None = None
    """The timer that closes the connection. It counts only while no request is being handled."""
    _waiting_since = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait_for_request(limits.HEADER_SECONDS)
        if len(self.connections) > most_connections():
            waiting = [other for other in cast(set[Connection], self.connections) if other._is_waiting]
            min(waiting, key=lambda other: other._waiting_since)._close_if_waiting()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        unparsed, _ = self.conn.trailing_data
        if self._is_waiting and unparsed and self._closing:  # half a header
            self._close_at(min(self._closing.when(), self.loop.time() + limits.HEADER_SECONDS))

    def on_response_complete(self) -> None:
        # uvicorn's own timer for this wait is stopped for good by a single byte.
        if not self.transport.is_closing():
            self._wait_for_request(self.timeout_keep_alive)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._closing:
            self._closing.cancel()
        super().connection_lost(exc)

    @property
    def _is_waiting(self) -> bool:
        """Whether no request is being handled."""
        return self.cycle is None or self.cycle.response_complete

    def _wait_for_request(self, seconds: float) -> None:
        """Gives the client this long to send a whole header."""
        self._waiting_since = time.monotonic()  # the loop's clock counts whole milliseconds, and would tie
        self._close_at(self.loop.time() + seconds)

    def _close_at(self, deadline: float) -> None:
        """Sets the timer to this time on the event loop's clock."""
        if self._closing:
            self._closing.cancel()
        self._closing = self.loop.call_at(deadline, self._close_if_waiting)

    def _close_if_waiting(self) -> None:
        """Closes the connection at once, unless a request is being handled."""
        if self._is_waiting:
            self.connections.discard(self)
            self.transport.abort()
