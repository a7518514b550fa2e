"""What a request may ask, and how many requests are taken on at once."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Request

MAX_BODY_BYTES = 1_000_000
MAX_TEXTS = 256
BOUNDS = {"num_beams": (1, 8), "max_new_tokens": (1, 512), "no_repeat_ngram_size": (0, 10), "length_penalty": (-5, 5)}

MAX_REQUESTS = 128
LARGE_BODY_BYTES = 50_000
MAX_HELD_BYTES = 3_000_000
"""Of the large requests together, so that they never crowd out the small."""
STALL_SECONDS = 10
UPLOAD_SECONDS = 120
DRAIN_SECONDS = 20


class Refusal(Exception):
    """An answer other than 200. An InputError is a 400."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


_BUSY = "The server is busy. Try again in a moment."


class Intake:
    def __init__(self) -> None:
        self.sizes: dict[object, int] = {}
        """Of each request at work, the bytes read."""

    @asynccontextmanager
    async def admitted(self, request: Request) -> AsyncIterator[bytes]:
        """Yields the body, which holds its place until the block ends."""
        if len(self.sizes) >= MAX_REQUESTS:
            raise Refusal(429, _BUSY)
        self.sizes[place := object()] = 0
        try:
            yield await self._read(request, place)
        finally:
            del self.sizes[place]

    async def _read(self, request: Request, place: object) -> bytes:
        body, last_moment = bytearray(), time.monotonic() + UPLOAD_SECONDS
        self._make_room(place, int(request.headers.get("content-length", 0)))
        parts = request.stream()
        try:
            while part := await asyncio.wait_for(anext(parts), min(STALL_SECONDS, last_moment - time.monotonic())):
                body += part
                self._make_room(place, len(body))
        except TimeoutError:
            raise Refusal(408, "The request's body did not arrive in time. Send it again.") from None
        return bytes(body)

    def _make_room(self, place: object, size: int) -> None:
        if size > MAX_BODY_BYTES:
            raise Refusal(413, f"The request is over {MAX_BODY_BYTES:,} bytes.")
        self.sizes[place] = size = max(size, self.sizes[place])
        large = [one for one in self.sizes.values() if one > LARGE_BODY_BYTES]
        if size in large and sum(large) > MAX_HELD_BYTES:
            raise Refusal(429, _BUSY)
