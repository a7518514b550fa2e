"""What wraps every route: the check of the caller, failures as JSON, request metrics and the access log."""

import asyncio
import time
import traceback
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from urllib.parse import quote

from fastapi import Request
from fastapi.responses import Response
from starlette.requests import ClientDisconnect

from gistline_core.errors import InputError
from gistline_core.messages import log
from gistline_core.serving.batcher import Abandoned
from gistline_core.serving.callers import has_token, why_foreign
from gistline_core.serving.metrics import Metrics
from gistline_core.serving.refusals import BadField, Refusal, error_response
from gistline_core.serving.service import Served, Service

PROBES = ("/health", "/ping")
_HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "2"}, 503: {"Retry-After": "2"}}

Route = Callable[[Request, Served], Awaitable[Response]]
Endpoint = Callable[[Request], Awaitable[Response]]


def endpoint_for(path: str, route: Route, service: Service, token: str, metrics: Metrics) -> Endpoint:
    """A FastAPI endpoint that checks the caller, runs the route, turns failures into JSON, and logs the request.

    With an empty token, only this machine's own requests are let in. The route is given the version that was in use
    when the request arrived.
    """

    async def endpoint(request: Request) -> Response:
        served = service.served
        start = time.perf_counter()
        if not token and (reason := why_foreign(request.headers)):
            response: Response = error_response(403, reason)
        elif not token or path in PROBES or has_token(request.headers, token):
            response = await _response_or_refusal(route(request, served))
        elif path == "/":  # the page holds nothing private, and is where a user enters the token
            response = await route(request, served)
            response.status_code = 401
        else:
            response = error_response(401, "Send the server's token in the header `Authorization: Bearer TOKEN`.")
        seconds = time.perf_counter() - start

        status = response.status_code
        response.headers.update(_HEADERS_BY_STATUS.get(status, {}))
        if status not in (401, 403):
            response.headers["Gistline-Model"] = quote(served.name_without_path, safe="/@")
        metrics.count_request(served.name, path, status, seconds)
        if request.method in ("POST", "DELETE") or status != 200:
            _log_request(request, path, status, served.name, seconds)
        return response

    return endpoint


def _log_request(request: Request, path: str, status: int, model: str, seconds: float) -> None:
    """Writes one line of the access log. It holds nothing of the request's body or query string."""
    client = request.client.host if request.client else "-"
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    log.info(f"{now} {client} {request.method} {path} {status} {model} {seconds:.3f}s")


async def _response_or_refusal(pending: Awaitable[Response]) -> Response:
    """The route's response, or the error response for the exception that the route raised."""
    try:
        return await pending
    except Refusal as error:
        return error_response(error.status, str(error), error.code)
    except BadField as error:
        return error_response(400, str(error), "invalid_value", error.name)
    except InputError as error:
        return error_response(400, str(error))
    except (Abandoned, ClientDisconnect):
        return error_response(499, "The client hung up.")
    except asyncio.CancelledError:  # the time for draining is up
        return error_response(503, "The server is stopping. Try again in a moment.")
    except Exception as error:  # the log gets only its type, since its message could quote a user's text
        log.error(f"{type(error).__name__} in\n{''.join(traceback.format_tb(error.__traceback__)).rstrip()}")
        return error_response(500, f"The server failed: {type(error).__name__}: {error}")
