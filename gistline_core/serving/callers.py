"""Who may call one of gistline's servers: a client that has the token, or else one that names this machine.

Listening on loopback is not enough. A web page can point its own name at 127.0.0.1 (DNS rebinding), and the user's
browser then calls the server for it. Such a request gives itself away by its `Host` and `Origin` headers.
"""

import hmac
import ipaddress
import os
import re
import secrets

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

TOKEN_VARIABLE = "GISTLINE_SERVE_TOKEN"
PASSED_ON_BY = "Gistline-Passed-On-By"
"""The header of a request that a server sends to its fallback. No server passes such a request on again."""
_HOST_HEADER = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[^:]+))(?::\d+)?")


def given_token() -> str:
    """The token that the user has set in the environment. Empty if there is none."""
    return os.environ.get(TOKEN_VARIABLE, "").strip()


def token_for(address: str) -> str:
    """The token of a server that listens at this IP address: the user's, or else a new one. Loopback needs none."""
    if token := given_token():
        return token
    return "" if is_loopback(address) else secrets.token_urlsafe(24)


def has_token(headers: Headers, token: str) -> bool:
    """Whether the Authorization header holds this bearer token. No request has an empty token."""
    scheme, _, given = headers.get("authorization", "").partition(" ")
    # Starlette decodes a header as Latin-1. Python's clients do send that, and curl and the page send UTF-8.
    spellings = (given.encode("latin-1").strip(), given.encode().strip())
    matches = any(hmac.compare_digest(spelling, token.encode()) for spelling in spellings)
    return bool(token) and scheme.lower() == "bearer" and matches


def is_loopback(host: str) -> bool:
    """Whether the host is `localhost` or a loopback address. No name is looked up, since its owner sets the answer."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def why_foreign(headers: Headers) -> str | None:
    """Why a request without a token is refused, as a message for its sender. None if it is this machine's own."""
    host = headers.get("host", "localhost").lower()  # only HTTP/1.0 may leave it out, and no browser does
    parts = _HOST_HEADER.fullmatch(host)
    origin = headers.get("origin")
    if not parts or not is_loopback(parts["ipv6"] or parts["name"]):
        cause = "The Host header is neither localhost nor a loopback address."
    elif origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        cause = "The Origin header is not this server's own."
    else:
        return None
    return (
        f"{cause} If the server is behind a proxy, start it with {TOKEN_VARIABLE} set, "
        "and send the header `Authorization: Bearer TOKEN`."
    )


class LocalOnly:
    """ASGI middleware that answers a foreign request with a 403, unless the request has the token."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app = app
        self.token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            if not has_token(headers, self.token) and (reason := why_foreign(headers)):
                await PlainTextResponse(reason, 403)(scope, receive, send)
                return
        await self.app(scope, receive, send)
