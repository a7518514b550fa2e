"""Around every route: the token, failures as JSON, and a line in the access log."""

import asyncio
import hmac
import time
import traceback
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from urllib.parse import quote

from fastapi import Request
from fastapi.responses import JSONResponse, Response
from starlette.requests import ClientDisconnect

from gistline_core.errors import InputError
from gistline_core.messages import log
from gistline_core.serving.batcher import Abandoned
from gistline_core.serving.limits import Refusal
from gistline_core.serving.metrics import Metrics
from gistline_core.serving.service import Served

TOKEN_VARIABLE = "GISTLINE_SERVE_TOKEN"
_PROBES = ("/health", "/ping")
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "2"}, 503: {"Retry-After": "2"}}
Route = Callable[[Request, Served], Awaitable[Response]]


def guarded(path: str, route: Route, token: str, metrics: Metrics) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        served, start = metrics.service.served, time.perf_counter()
        if not token or path in _PROBES or _bears(request, token):
            response = await _explained(route(request, served))
        elif path == "/":  # the page holds nothing of the model's, and asks for the token
            response = await route(request, served)
            response.status_code = 401
        else:
            response = refusal(401, "Send the server's token: Authorization: Bearer TOKEN")
        status, seconds = response.status_code, time.perf_counter() - start
        response.headers.update(_HEADERS.get(status, {}))
        if status != 401:
            response.headers["Gistline-Model"] = quote(served.name, safe="/@")
        metrics.count_request(served.name, path, status, seconds)
        if request.method == "POST" or status != 200:
            client = request.client.host if request.client else "-"
            now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
            log.info(f"{now} {client} {request.method} {path} {status} {served.name} {seconds:.3f}s")
        return response

    return endpoint


def refusal(status: int, message: str) -> JSONResponse:
    """In the form of MLflow's errors, and of OpenAI's."""
    text = message[:300].encode(errors="backslashreplace").decode()
    code = "BAD_REQUEST" if status < 500 else "INTERNAL_ERROR"
    return JSONResponse({"error_code": code, "message": text, "error": {"message": text}}, status)


def _bears(request: Request, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode("latin-1"), token.encode())


async def _explained(answer: Awaitable[Response]) -> Response:
    try:
        return await answer
    except Refusal as error:
        return refusal(error.status, str(error))
    except InputError as error:
        return refusal(400, str(error))
    except (Abandoned, ClientDisconnect):
        return refusal(499, "The client hung up.")
    except asyncio.CancelledError:  # the time for draining is up
        return refusal(503, "The server is stopping. Try again in a moment.")
    except Exception as error:  # its message could quote a user's text
        log.error(f"{type(error).__name__} in\n{''.join(traceback.format_tb(error.__traceback__)).rstrip()}")
        return refusal(500, f"The server failed: {type(error).__name__}: {error}")
