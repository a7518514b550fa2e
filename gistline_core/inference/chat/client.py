"""Single requests to an OpenAI-compatible endpoint.

No error quotes a response's body or a library's message, since servers repeat the key and the prompt in theirs.
"""

import base64
import json
import logging
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from enum import StrEnum
from http import HTTPStatus
from http.client import responses
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

import httpx2
import openai

from ..endings import BadEnding, bad_ending
from ..errors import GistlineError, InputError
from .answer import Answer

Body = Mapping[str, Any]
"""The JSON of a request."""

SECONDS_TO_CONNECT, SECONDS_TO_ANSWER = 10, 120
LIMIT_KEYS = ("max_tokens", "max_completion_tokens")
OPTIONAL_KEYS = (*LIMIT_KEYS, "temperature")
"""The keys of a request that some models refuse."""

_NOT_FOUND = (404, 405, 501)
_TOO_LONG = re.compile(r"context[ _](length|size|window)|too (long|large|many tokens)|maximum context")
_UNSUPPORTED = "unsupported|not support|unrecognized|unknown|not allowed|not permitted|extra_forbidden|deprecated"
_UNKNOWN_MODEL = re.compile(r"model_not_found|(invalid|unknown|no such)[ _]model|model \S+ (does not exist|not found)")

logging.getLogger("httpx2").setLevel(logging.WARNING)  # it would log each address with its query


class Cause(StrEnum):
    """Why a request failed, in words that can follow a count of rows."""

    BUSY = "rate limited"
    TOO_LONG = "too long"
    REJECTED = "rejected"
    FORBIDDEN = "forbidden"
    SERVER_ERROR = "server error"
    GARBLED = "garbled"
    TIMED_OUT = "timed out"
    UNREACHABLE = "unreachable"


class RequestFailed(GistlineError):
    """One request has failed, and another may succeed. What would fail for every request is an `InputError`."""

    def __init__(self, message: str, cause: Cause, retry_after: float | None = None, keys: tuple[str, ...] = ()):
        super().__init__(message)
        self.cause = cause
        self.retry_after = retry_after
        """The seconds for which the server asked to be left alone."""
        self.keys = keys
        """Those of `OPTIONAL_KEYS` that the server blames, as unsupported or as leaving no room for the text."""


class NotFound(InputError):
    """The endpoint lacks the route, or the model."""


class _Connection:
    """What both clients share: the address, the key, and the errors. A call is one HTTP request, to that address."""

    def __init__(self, url: str, key_variable: str, timeout: float) -> None:
        """`url` is the API's base URL, and `key_variable` names the only variable from which a key is read."""
        parts = _parsed(url)
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        """The base URL without its password and query."""
        self._key_variable = key_variable
        self._timeout = timeout
        self._authorization = _authorization(key_variable, parts)
        self._options: dict[str, Any] = {
            "base_url": self.address.removesuffix("/chat/completions"),
            "default_query": dict(parse_qsl(parts.query, keep_blank_values=True)),
            "api_key": "replaced by _set_headers",
            "timeout": openai.Timeout(timeout, connect=min(timeout, SECONDS_TO_CONNECT)),
            "max_retries": 0,
        }

    def _set_headers(self, request: Any) -> None:
        """Replaces a request's headers, to which the library adds keys and ids from the `OPENAI_` variables."""
        headers = {"Host": request.url.netloc.decode(), "Accept": "application/json", "User-Agent": "gistline"}
        if request.content:
            headers |= {"Content-Type": "application/json", "Content-Length": str(len(request.content))}
        if self._authorization:
            headers["Authorization"] = self._authorization
        request.headers.clear()
        request.headers.update(headers)

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        """A block that sends a request and reads its JSON, and raises gistline's errors in place of the library's."""
        try:
            yield
        except openai.APIStatusError as error:
            raise self._status_error(error.status_code, error.response.headers, error.response.text) from None
        except openai.APIConnectionError as error:
            raise self._connection_error(type(error.__cause__).__name__) from None
        except UnicodeEncodeError:
            raise RequestFailed("The request has broken Unicode, and was not sent.", Cause.REJECTED) from None
        except ValueError:
            message = f"{self.address} answered, but not with JSON.\nCheck that it is the API's base URL."
            raise RequestFailed(message, Cause.GARBLED) from None
        except (LookupError, TypeError, AttributeError):  # some gateways report a failure with the status 200
            message = f"{self.address} answered, but not with a completion."
            raise RequestFailed(message, Cause.SERVER_ERROR) from None

    def _answer_in_completion(self, document: Any, seconds: float) -> Answer:
        """The answer in the JSON of a chat completion."""
        choice, usage = document["choices"][0], document.get("usage") or {}
        content = choice["message"].get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        ending = BadEnding.REFUSED if choice["message"].get("refusal") else bad_ending([choice.get("finish_reason")])
        return self._answer(content, ending, usage.get("prompt_tokens"), usage.get("completion_tokens"), seconds)

    def _answer_in_response(self, document: Any, seconds: float) -> Answer:
        """The answer in the JSON of a response of the Responses API."""
        parts = [part for item in document["output"] if item["type"] == "message" for part in item["content"]]
        text = "".join(part["text"] for part in parts if part["type"] == "output_text")
        reasons = [document.get("status"), (document.get("incomplete_details") or {}).get("reason")]
        ending = bad_ending([*reasons, *(part["type"] for part in parts)])
        usage = document.get("usage") or {}
        return self._answer(text, ending, usage.get("input_tokens"), usage.get("output_tokens"), seconds)

    def _answer(
        self, text: str, ending: BadEnding | None, read: int | None, written: int | None, seconds: float
    ) -> Answer:
        """The answer with this text and these tokens. Raises RequestFailed if the server has broken it off."""
        if ending == BadEnding.FAILED:
            raise RequestFailed(f"{self.address} broke off its answer.", Cause.SERVER_ERROR)
        text = text.encode(errors="replace").decode()  # JSON can spell half of an emoji
        return Answer(text, ending == BadEnding.CUT_OFF, ending == BadEnding.REFUSED, read, written, seconds)

    def _connection_error(self, kind: str) -> RequestFailed:
        """The error for a request that got no response. `kind` is the name of the HTTP library's error."""
        if kind.startswith(("Connect", "Proxy")):
            message = f"{self.address} does not answer ({kind}).\nCheck the address, and that the server is running."
            return RequestFailed(message, Cause.UNREACHABLE)
        if kind.endswith("Timeout"):
            return RequestFailed(f"{self.address} did not answer in {self._timeout:g} seconds.", Cause.TIMED_OUT)
        return RequestFailed(f"{self.address} broke the connection ({kind}).", Cause.SERVER_ERROR)

    def _status_error(self, status: int, headers: Mapping[str, str], body: str) -> GistlineError:
        """The error for a response whose status is no success."""
        answered = f"{self.address} answered {status} {responses.get(status, '')}".strip()
        advice = f"Check the address, the model's name, and the key in {self._key_variable}."
        body = body.lower()

        if status < HTTPStatus.BAD_REQUEST:
            return InputError(f"{answered}.\nRedirects are not followed. Give the address that it leads to.")
        if status == HTTPStatus.PAYMENT_REQUIRED or "insufficient_quota" in body:
            return InputError(f"{answered}.\nThe account of the key in {self._key_variable} has no credit left.")
        if status == HTTPStatus.UNAUTHORIZED:
            return InputError(f"{answered}.\n{advice}")
        if status in _NOT_FOUND:
            return NotFound(f"{answered}.\n{advice}")
        if status == HTTPStatus.FORBIDDEN:  # a wrong key, or a filter's objection to one text
            return RequestFailed(f"{answered}.\n{advice}", Cause.FORBIDDEN)
        if status == HTTPStatus.BAD_REQUEST and _UNKNOWN_MODEL.search(body):
            return InputError(f"{answered}: it does not know the model.\nCheck the model's name.")

        retry_after = _retry_after(headers)
        if retry_after is not None or status == HTTPStatus.TOO_MANY_REQUESTS:
            cause = Cause.TOO_LONG if "request too large" in body else Cause.BUSY
            return RequestFailed(f"{answered}.", cause, retry_after)
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or _TOO_LONG.search(body):
            keys = LIMIT_KEYS if any(key in body for key in LIMIT_KEYS) else ()
            return RequestFailed(f"{answered}: the text is too long.", Cause.TOO_LONG, keys=keys)
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT):
            return RequestFailed(f"{answered}.", Cause.SERVER_ERROR)
        return RequestFailed(f"{answered}.", Cause.REJECTED, keys=_unsupported_keys(body))


class _BodyWithDeadline(httpx2.SyncByteStream):
    """A response's body that times out as a whole. The library's timeout is for each read, which a trickle renews."""

    def __init__(self, stream: httpx2.SyncByteStream, deadline: float) -> None:
        self._stream, self._deadline = stream, deadline

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            if time.monotonic() > self._deadline:
                raise httpx2.ReadTimeout("The deadline has passed.")
            yield chunk

    def close(self) -> None:
        self._stream.close()


class ChatClient(_Connection):
    """A connection to an endpoint, which threads may share."""

    def __init__(self, url: str, key_variable: str, timeout: float = SECONDS_TO_ANSWER) -> None:
        super().__init__(url, key_variable, timeout)

        def set_deadline(request: Any) -> None:
            request.extensions["deadline"] = time.monotonic() + timeout

        def keep_deadline(response: Any) -> None:
            response.stream = _BodyWithDeadline(response.stream, response.request.extensions["deadline"])

        hooks: dict[str, list[Any]] = {"request": [self._set_headers, set_deadline], "response": [keep_deadline]}
        http = openai.DefaultHttpxClient(follow_redirects=False, event_hooks=hooks)
        self._client = openai.OpenAI(**self._options, http_client=http)

    def complete(self, body: Body) -> Answer:
        """The answer to a request for a chat completion."""
        start = time.monotonic()
        with self._own_errors():
            text = self._client.post("/chat/completions", body=body, cast_to=str)
            return self._answer_in_completion(json.loads(text), time.monotonic() - start)

    def models(self) -> list[str]:
        """The names of the models that the endpoint lists."""
        with self._own_errors():
            return _model_names(json.loads(self._client.get("/models", cast_to=str)))

    def close(self) -> None:
        self._client.close()


class AsyncChatClient(_Connection):
    """A connection to an endpoint, for an event loop. A call that is cancelled closes its connection at once."""

    def __init__(self, url: str, key_variable: str, timeout: float, headers: Mapping[str, str]) -> None:
        """The `headers` are added to each request."""
        super().__init__(url, key_variable, timeout)

        async def set_headers(request: Any) -> None:
            self._set_headers(request)
            request.headers.update(headers)

        http = openai.DefaultAsyncHttpxClient(follow_redirects=False, event_hooks={"request": [set_headers]})
        self._client = openai.AsyncOpenAI(**self._options, http_client=http)

    async def complete(self, body: Body) -> Answer:
        """The answer to a request for a chat completion."""
        start = time.monotonic()
        with self._own_errors():
            text = await self._client.post("/chat/completions", body=body, cast_to=str)
            return self._answer_in_completion(json.loads(text), time.monotonic() - start)

    async def respond(self, body: Body) -> Answer:
        """The answer to a request of the Responses API."""
        start = time.monotonic()
        with self._own_errors():
            text = await self._client.post("/responses", body=body, cast_to=str)
            return self._answer_in_response(json.loads(text), time.monotonic() - start)

    async def models(self) -> list[str]:
        """The names of the models that the endpoint lists."""
        with self._own_errors():
            return _model_names(json.loads(await self._client.get("/models", cast_to=str)))

    async def close(self) -> None:
        await self._client.close()


def _unsupported_keys(error: str) -> tuple[str, ...]:
    """Those of `OPTIONAL_KEYS` that an error's body blames. One that only repeats the request blames none."""
    blames = '"param": ?"{0}"|(?:{1}).{{0,40}}{0}|{0}.{{0,40}}(?:{1})'
    return tuple(key for key in OPTIONAL_KEYS if re.search(blames.format(key, _UNSUPPORTED), error))


def _model_names(document: Any) -> list[str]:
    """The names in a list of models. Empty if the document is none.

    A gistline server lists its one model both as `NAME` and as `NAME@N`. Only the latter is given, since it names the
    weights.
    """
    try:
        names = [str(model["id"]) for model in document["data"]]
    except (LookupError, TypeError):
        return []
    aliases = {name.rpartition("@")[0] for name in names}
    return [name for name in names if name not in aliases]


def _parsed(url: str) -> SplitResult:
    """The parts of a base URL. Raises InputError, which does not quote it, if it lacks a host or has a bad port."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0:
            return parts
    raise InputError(
        "The endpoint's address is not valid.\n"
        "Write it as http://HOST:PORT/v1. If it has a password with a slash, write %2F for that slash."
    )


def _authorization(key_variable: str, url: SplitResult) -> str | None:
    """The value of the header `Authorization`: the key, or else the URL's user and password. None without either."""
    key = os.environ.get(key_variable, "").strip()
    if not (key.isascii() and key.isprintable()):  # the library's own error would quote it
        raise InputError(f"{key_variable} has a line break or another character that no key can have.")
    if key:
        return f"Bearer {key}"
    if url.username:
        login = unquote(f"{url.username}:{url.password or ''}")
        return f"Basic {base64.b64encode(login.encode()).decode()}"
    return None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response asks to wait, as a number or as a date. None if it does not ask."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    return None
