"""Reads requests' bodies, and refuses at once those that there is no room for."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Request

from gistline_core.serving import limits
from gistline_core.serving.limits import Refusal

_BUSY = "The server is busy. Try again in a moment."


class Intake:
    def __init__(self) -> None:
        self.sizes: dict[object, int] = {}
        """Of each request at work, the bytes read."""

    @asynccontextmanager
    async def admitted(self, request: Request) -> AsyncIterator[bytes]:
        """Yields the body, which holds its place until the block ends."""
        if len(self.sizes) >= limits.MAX_REQUESTS:
            raise Refusal(429, _BUSY)
        self.sizes[place := object()] = 0
        try:
            yield await self._read(request, place)
        finally:
            del self.sizes[place]

    async def _read(self, request: Request, place: object) -> bytes:
        body, last_moment = bytearray(), time.monotonic() + limits.UPLOAD_SECONDS
        self._make_room(place, int(request.headers.get("content-length", 0)))
        parts = request.stream()
        try:
            while part := await asyncio.wait_for(
                anext(parts), min(limits.STALL_SECONDS, last_moment - time.monotonic())
            ):
                body += part
                self._make_room(place, len(body))
        except TimeoutError:
            raise Refusal(408, "The request's body did not arrive in time. Send it again.") from None
        return bytes(body)

    def _make_room(self, place: object, size: int) -> None:
        if size > limits.MAX_BODY_BYTES:
            raise Refusal(413, f"The request is over {limits.MAX_BODY_BYTES:,} bytes.")
        self.sizes[place] = size = max(size, self.sizes[place])
        large = [one for one in self.sizes.values() if one > limits.LARGE_BODY_BYTES]
        if size in large and sum(large) > limits.MAX_HELD_BYTES:
            raise Refusal(429, _BUSY)
