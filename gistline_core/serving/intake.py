"""Admission control: lets requests in, and reads their bodies, within the server's limits."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Request

from gistline_core.serving import limits
from gistline_core.serving.refusals import Refusal

_BUSY = "The server is busy. Try again in a moment."


class Intake:
    """The requests that are being handled, kept within the limits on count, size and upload time."""

    def __init__(self) -> None:
        self.body_sizes: dict[Request, int] = {}
        """The body size of each request being handled: the bytes declared or read so far, whichever is more."""

    @asynccontextmanager
    async def admitted(self, request: Request) -> AsyncIterator[bytes]:
        """Yields the request's body, and counts the request against the limits until the block ends.

        Raises a Refusal if the server is busy (429), or the body is too large (413) or too slow (408).
        """
        if len(self.body_sizes) >= limits.MAX_REQUESTS:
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
        deadline = time.monotonic() + limits.UPLOAD_SECONDS
        self._reserve(request, int(request.headers.get("content-length", 0)))

        body = bytearray()
        parts = request.stream()
        try:
            while part := await asyncio.wait_for(anext(parts), min(limits.STALL_SECONDS, deadline - time.monotonic())):
                body += part
                self._reserve(request, len(body))
        except TimeoutError:
            raise Refusal(408, "The request's body did not arrive in time. Send it again.") from None
        return bytes(body)

    def _reserve(self, request: Request, size: int) -> None:
        """Records that a request's body has at least this size. Raises a Refusal if that breaks a limit."""
        if size > limits.MAX_BODY_BYTES:
            raise Refusal(413, f"The request is over {limits.MAX_BODY_BYTES:,} bytes. Send fewer or shorter texts.")
        size = max(size, self.body_sizes[request])
        self.body_sizes[request] = size
        large_bytes = sum(held for held in self.body_sizes.values() if held > limits.LARGE_BODY_BYTES)
        if size > limits.LARGE_BODY_BYTES and large_bytes > limits.MAX_HELD_BYTES:
            raise Refusal(429, _BUSY)
