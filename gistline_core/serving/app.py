"""MLflow's scoring application around the installed inference code, with limits on what a request may ask."""

import json
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import Model
from mlflow.pyfunc import scoring_server
from pydantic import ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gistline_core.data.cleaning import has_broken_unicode
from gistline_core.errors import InputError
from gistline_core.inference.manifest import Decoding
from gistline_core.inference.predictor import Predictor
from gistline_core.inference.records import records_of
from gistline_core.registry.logged_model import REQUEST_PARAMETERS, signature

MAX_BODY_BYTES = 1_000_000
MAX_TEXTS = 256
BOUNDS = {"num_beams": (1, 8), "max_new_tokens": (1, 512), "no_repeat_ngram_size": (0, 10), "length_penalty": (-5, 5)}
_CONTENT_TYPES = ("application/json", "text/csv")  # not Parquet: a small body could unpack to any size


def scoring_app(predictor: Predictor) -> ASGIApp:
    return _Guard(scoring_server.init(_ServedModel(predictor)))  # type: ignore[arg-type]


class _ServedModel:
    """Stands in for a loaded pyfunc model, since loading one would run the code that is stored with it."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.metadata = Model(signature=signature(predictor.manifest))

    def predict(self, data: Any, params: Any = None) -> list[str]:
        try:
            return self.predictor.predict(
                _texts(data, self.predictor), **self._decoding({} if params is None else params)
            )
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None

    def _decoding(self, params: Any) -> dict[str, Any]:
        if not isinstance(params, dict) or not set(params) <= set(REQUEST_PARAMETERS):
            raise InputError(f"params must be an object with only these keys: {', '.join(REQUEST_PARAMETERS)}.")
        try:
            Decoding.model_validate(params, strict=True)
        except ValidationError as error:
            raise InputError("; ".join(f"params.{one['loc'][0]}: {one['msg']}" for one in error.errors())) from None
        stored = self.predictor.manifest.decoding.model_dump()
        for name, (low, high) in BOUNDS.items():
            if name in params and params[name] != stored[name] and not low <= params[name] <= high:
                raise InputError(f"params.{name} must be from {low} to {high}.")
        return params


def _texts(data: Any, predictor: Predictor) -> list[str]:
    data = pd.DataFrame(data) if isinstance(data, dict) else data
    given = (
        records_of(data) if isinstance(data, pd.DataFrame) else np.atleast_1d(np.asarray(data, dtype=object)).tolist()
    )
    texts = [predictor.source_of(one) if isinstance(one, dict) else one for one in given]
    if not all(isinstance(text, str) for text in texts):
        raise InputError('Send strings, as a list or as one column: {"inputs": ["Your text."]}')
    if len(texts) > MAX_TEXTS:
        raise InputError(f"Send at most {MAX_TEXTS} texts in a request; this one has {len(texts):,}.")
    if has_broken_unicode(*texts):
        raise InputError("A text has broken Unicode: half of a surrogate pair.")
    return list(texts)


class _Guard:
    """MLflow reads a body of any size, and its errors quote the body and a stack trace."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            return await self.app(scope, receive, send)
        request, body = Request(scope, receive), b""
        try:
            async for part in request.stream():
                if len(body := body + part) > MAX_BODY_BYTES:
                    return await _refusal(413, f"The request is over {MAX_BODY_BYTES:,} bytes.")(scope, receive, send)
        except ClientDisconnect:
            return None
        if request.headers.get("content-type", "").partition(";")[0].strip() not in _CONTENT_TYPES:
            return await _refusal(415, f"Set Content-Type to {' or '.join(_CONTENT_TYPES)}.")(scope, receive, send)

        unread: list[Message] = [{"type": "http.request", "body": body}]
        answer: list[Message] = []

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def collect(message: Message) -> None:
            answer.append(message)

        try:
            await self.app(scope, replay, collect)
        except (RecursionError, ValueError, TypeError, KeyError, AttributeError) as error:  # from MLflow's parsing
            return await _refusal(400, f"The request could not be read: {error}")(scope, receive, send)
        if (status := answer[0]["status"]) >= 400:
            cause = _cause(b"".join(message.get("body", b"") for message in answer))
            return await _refusal(400 if status == 500 else status, cause)(scope, receive, send)
        for message in answer:
            await send(message)
        return None


def _cause(error_body: bytes) -> str:
    try:
        message = str(json.loads(error_body)["message"])
    except (ValueError, KeyError):
        return error_body.decode(errors="replace")
    return message.rpartition("\nError: ")[2].partition("\nInput: ")[0]


def _refusal(status: int, message: str) -> JSONResponse:
    printable = message[:500].encode(errors="backslashreplace").decode()
    return JSONResponse({"error_code": "BAD_REQUEST", "message": printable}, status)
