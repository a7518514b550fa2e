"""The limits on a request's size and settings, and on the number of requests and connections at once."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Request

MAX_BODY_BYTES = 1_000_000
MAX_TEXTS = 256
PARAMETER_BOUNDS = {
    "num_beams": (1, 8),
    "max_new_tokens": (1, 512),
    "no_repeat_ngram_size": (0, 10),
    "length_penalty": (-5, 5),
}

MAX_REQUESTS = 128
LARGE_BODY_BYTES = 50_000
MAX_HELD_BYTES = 3_000_000
"""The limit on the bodies of all large requests together, so that they never crowd out small ones."""
STALL_SECONDS = 10
UPLOAD_SECONDS = 120
DRAIN_SECONDS = 20

FALLBACK_CALLS = 64
"""The most calls to the fallback that are under way at once."""
FALLBACK_CALLS_OF_A_REQUEST = 16

HEADER_SECONDS = 10
KEEP_ALIVE_SECONDS = 75
"""Load balancers reuse a connection for 60 seconds, and fail a request if the server has closed it first."""
MAX_CONNECTIONS = 4096


class Refusal(Exception):
    """An error that is answered with this HTTP status, and this `code` for OpenAI's clients. A 400 is an InputError."""

    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


_BUSY = "The server is busy. Try again in a moment."


class Intake:
    """Admission control: reads request bodies within the limits on count, size and upload time."""

    def __init__(self) -> None:
        self.body_sizes: dict[Request, int] = {}
        """The body size of each request being handled: the bytes declared or read so far, whichever is more."""

    @asynccontextmanager
    async def admitted(self, request: Request) -> AsyncIterator[bytes]:
        """Yields the request's body, and counts the request against the limits until the block ends.

        Raises a Refusal if the server is busy (429), or the body is too large (413) or too slow (408).
        """
        if len(self.body_sizes) >= MAX_REQUESTS:
            raise Refusal(429, _BUSY)
        self.body_sizes[request] = 0
        try:
            yield await self._read(request)
        finally:
            self.release(request)

    def release(self, request: Request) -> None:
        """Stops counting a request against the limits."""
        self.body_sizes.pop(request, None)

    async def _read(self, request: Request) -> bytes:
        """The request's whole body. Raises a Refusal if the upload is too slow, or there is no room for it."""
        deadline = time.monotonic() + UPLOAD_SECONDS
        self._reserve(request, int(request.headers.get("content-length", 0)))

        body = bytearray()
        parts = request.stream()
        try:
            while part := await asyncio.wait_for(anext(parts), min(STALL_SECONDS, deadline - time.monotonic())):
                body += part
                self._reserve(request, len(body))
        except TimeoutError:
            raise Refusal(408, "The request's body did not arrive in time. Send it again.") from None
        return bytes(body)

    def _reserve(self, request: Request, size: int) -> None:
        """Records that a request's body has at least this size. Raises a Refusal if that breaks a limit."""
        if size > MAX_BODY_BYTES:
            raise Refusal(413, f"The request is over {MAX_BODY_BYTES:,} bytes.")
        size = max(size, self.body_sizes[request])
        self.body_sizes[request] = size
        large_bytes = sum(held for held in self.body_sizes.values() if held > LARGE_BODY_BYTES)
        if size > LARGE_BODY_BYTES and large_bytes > MAX_HELD_BYTES:
            raise Refusal(429, _BUSY)
