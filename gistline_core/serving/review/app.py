"""The HTTP routes of the review page. They let in the same callers as the model server does."""

import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from gistline_core.errors import GistlineError, InputError, explaining_failed_writes
from gistline_core.messages import log
from gistline_core.serving.callers import has_token, why_foreign
from gistline_core.serving.review.review import Review
from gistline_core.serving.server import http_server

_FILES = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}
_MAX_BODY_BYTES = 10_000

Endpoint = Callable[[Request], Awaitable[Response]]


class _Arrival(BaseModel):
    """The body of `/next`: the random id that a reviewer's browser has made."""

    reviewer: str = Field(pattern=r"^[0-9a-f]{16,64}$")


class _Undo(_Arrival):
    """The body of `/undo`, which also names a row."""

    row: str


class _Vote(_Undo):
    """The body of `/vote`, which also has the reviewer's answer for that row."""

    answer: str
    incomplete: bool = False


def build_app(review: Review, token: str = "") -> Starlette:
    """The application for a review. With a token, everything but the page's own files requires it."""

    def file(name: str, media_type: str) -> Endpoint:
        """The endpoint for one of the page's files, which hold nothing private. The token is entered there."""

        async def endpoint(request: Request) -> Response:
            refusal = _refusal(request, token)
            if refusal and not token:
                return refusal
            status = refusal.status_code if refusal and name == "page.html" else 200
            return Response(Path(__file__).with_name(name).read_bytes(), status, _HEADERS, media_type)

        return endpoint

    def action(function: Callable[..., dict[str, Any]], body: type[BaseModel]) -> Endpoint:
        """The endpoint that calls a method of the review with the fields of a JSON body."""

        async def endpoint(request: Request) -> Response:
            return _refusal(request, token) or await run_in_threadpool(_respond, function, body, await request.body())

        return endpoint

    routes = [
        *(Route(path, file(*details)) for path, details in _FILES.items()),
        Route("/next", action(review.resume, _Arrival), methods=["POST"]),
        Route("/vote", action(review.vote, _Vote), methods=["POST"]),
        Route("/undo", action(review.undo, _Undo), methods=["POST"]),
    ]
    return Starlette(routes=routes, max_body_size=_MAX_BODY_BYTES)


def serve(review: Review, listener: socket.socket, token: str) -> None:
    """Serves the page until SIGTERM or Ctrl-C."""
    with suppress(KeyboardInterrupt):
        http_server(build_app(review, token), drain_seconds=5).run(sockets=[listener])


def _refusal(request: Request, token: str) -> Response | None:
    """The response to a caller who is not let in. None for one who is."""
    if token:
        return None if has_token(request.headers, token) else _error(401, "That is not the server's token.")
    reason = why_foreign(request.headers)
    return _error(403, reason) if reason else None


def _respond(function: Callable[..., dict[str, Any]], body: type[BaseModel], content: bytes) -> Response:
    """The function's result for a request's body, or the error response for what went wrong."""
    try:
        fields = dict(body.model_validate_json(content))
    except ValidationError:
        return _error(400, f"Send a JSON object with valid values for {', '.join(body.model_fields)}.")
    try:
        with explaining_failed_writes():
            return JSONResponse(function(**fields), headers=_HEADERS)
    except InputError as error:
        return _error(400, str(error))
    except Exception as error:  # such as an MLflow server that is down; only our own messages are sure to be safe
        is_ours = isinstance(error, GistlineError)
        cause = str(error) if is_ours else f"The votes could not be read or saved ({type(error).__name__})."
        log.error(cause)
        return _error(503, cause)


def _error(status: int, message: str) -> Response:
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return JSONResponse({"message": message}, status, _HEADERS | challenge)
