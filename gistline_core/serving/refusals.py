"""The errors with which a route refuses a request, and the JSON response for an error."""

from fastapi.responses import JSONResponse

from gistline_core.errors import InputError
from gistline_core.serving.replies import ErrorReply, OpenAIError

_CODES_BY_STATUS = {401: "invalid_api_key", 429: "rate_limit_exceeded"}
_MAX_MESSAGE_CHARACTERS = 400


class Refusal(Exception):
    """An error that is answered with this HTTP status, and this `code` for OpenAI's clients. A 400 is an InputError."""

    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class BadField(InputError):
    """A fault in one field of a request, which OpenAI's clients find as the error's `param`."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


def error_response(status: int, message: str, code: str | None = None, param: str | None = None) -> JSONResponse:
    """A JSON error response, in a form that both MLflow's and OpenAI's clients read."""
    text = _printable(message)
    error = OpenAIError(
        message=text,
        type="invalid_request_error" if status < 500 else "server_error",
        param=param and _printable(param),
        code=code or _CODES_BY_STATUS.get(status),
    )
    reply = ErrorReply(error_code="BAD_REQUEST" if status < 500 else "INTERNAL_ERROR", message=text, error=error)
    return JSONResponse(reply.model_dump(), status)


def _printable(text: str) -> str:
    """The beginning of a text that may quote a request, with any broken Unicode escaped."""
    return text[:_MAX_MESSAGE_CHARACTERS].encode(errors="backslashreplace").decode()
