"""What chat completions and the Responses API share: the rules for a request's fields, and the content of an answer."""

import time
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from fastapi.responses import JSONResponse, Response
from pydantic import ConfigDict, ModelWrapValidatorHandler, model_validator

from gistline_core.serving.bodies import JsonObject, Query
from gistline_core.serving.llm_requests import Document, LlmRequest
from gistline_core.serving.openai_api.messages import Message, find_source
from gistline_core.serving.openai_api.models import check_not_another_version, is_name_of
from gistline_core.serving.refusals import BadField
from gistline_core.serving.replies import Assessment, ErrorReply, JsonReply, OpenAIError
from gistline_core.serving.results import Reply
from gistline_core.serving.service import Served

EVENTS = "text/event-stream"
WITHHELD_STATUS = 422
"""A withheld answer is an error, since applications read a refusal as an empty text. No client retries this one."""

HINTS = {
    # How to sample or to think. The model answers as it was scored.
    *("temperature", "top_p", "top_k", "min_p", "seed", "frequency_penalty", "presence_penalty", "repetition_penalty"),
    *("reasoning", "reasoning_effort", "verbosity", "prediction"),
    # For OpenAI's own accounts, caches and tools.
    *("user", "safety_identifier", "metadata", "store", "service_tier", "stream_options"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "parallel_tool_calls", "max_tool_calls"),
}
"""The fields that promise nothing which a plain text could lack, and so are accepted with any value."""

_PLAIN_TEXT = {"type": "text"}
PLAIN_VALUES: dict[str, list[Any]] = {
    "n": [1],
    "logprobs": [False],
    "top_logprobs": [0],
    "logit_bias": [{}],
    "modalities": [["text"]],
    "response_format": [_PLAIN_TEXT],
    "text.format": [_PLAIN_TEXT],
    "tools": [[]],
    "tool_choice": ["none", "auto"],
    "functions": [[]],
    "function_call": ["none", "auto"],
    "include": [[]],
    "background": [False],
    "previous_response_id": [],
    "conversation": [],
    "truncation": ["auto"],
}
"""The fields that can ask for more than one plain text, each with the values that do not."""


def check_honoured(name: str, value: Any) -> None:
    """Raises BadField if a field that the server does not read asks for something. An unknown field may."""
    if value is None or name in HINTS or value in PLAIN_VALUES.get(name, []):
        return
    if name == "truncation":
        cause = "The model may read only the beginning of a long text, and then says so in a warning."
    elif name in PLAIN_VALUES:
        cause = "This server answers each request alone, with one plain text."
    else:
        cause = "This server does not know that field, and so cannot honour it."
    raise BadField(name, f"{name}: {cause} Leave out {name}.")


class WithheldReply(ErrorReply, Assessment):
    """The error in place of an answer that is withheld. Its id takes feedback."""

    id: str


@dataclass(frozen=True)
class Completion:
    """The answer to one request, before a protocol gives it its form."""

    id: str
    """The id that takes feedback. Empty if the answer could not be recorded, since the protocols have no null here."""
    model: str
    created: int
    text: str
    cut_off: bool
    tokens_read: int
    tokens_written: int
    assessment: Assessment

    @classmethod
    def of(cls, reply: Reply, query: Query) -> Self:
        (result,) = reply.results
        fields: dict[str, Any] = Assessment.fields_of(result) | {"warnings": [*query.warnings, *result.warnings]}
        writer = result.fallback or reply
        return cls(
            id=result.id or "",
            model=reply.model,
            created=int(time.time()),
            text=result.text,
            cut_off=result.output.reached_limit,
            tokens_read=writer.tokens_read,
            tokens_written=writer.tokens_written,
            assessment=Assessment(**fields),
        )

    def as_error(self) -> WithheldReply:
        """The error that says why there is no text."""
        message = " ".join(self.assessment.warnings)
        error = OpenAIError(message=message, type="invalid_request_error", param=None, code="answer_withheld")
        fields = self.assessment.model_dump()
        return WithheldReply(error_code="BAD_REQUEST", message=message, error=error, id=self.id, **fields)


class OpenAIBody(JsonObject):
    """A request in one of OpenAI's protocols. Each of its fields is honoured, is only a hint, or is refused."""

    model_config = ConfigDict(extra="allow")

    model: str | None = None
    stream: bool | None = None
    _document: Document
    """The request as the client sent it, with the parts that the server does not read."""

    @abstractmethod
    def conversation(self) -> list[Message]:
        """The request's messages, with its instructions as one of them."""

    @abstractmethod
    def token_limit(self) -> int | None:
        """The most tokens that the client wants, if it says."""

    def stop_sequences(self) -> Sequence[str]:
        """The texts before which the answer ends."""
        return ()

    @abstractmethod
    def llm_request(self, document: Document) -> LlmRequest:
        """The request for the fallback. `document` is the JSON that the client sent."""

    @abstractmethod
    def whole(self, completion: Completion) -> JsonReply:
        """The answer as one JSON object."""

    @abstractmethod
    def events(self, completion: Completion) -> Iterable[str]:
        """The answer as server-sent events. The text is in one piece, since loops are taken out once it is whole."""

    def query(self, served: Served) -> Query:
        """The query for the text among the messages."""
        check_not_another_version(self.model or "", served.name)
        source = find_source(self.conversation(), served.predictor.manifest)
        # The fallback's answer is needed whole, since one that is cut off is withheld.
        document = {name: value for name, value in self._document.items() if name not in ("stream", "stream_options")}
        if self.model and is_name_of(self.model, served.name):  # The fallback does not know that name.
            del document["model"]
        return Query(
            [source.text],
            stop=self.stop_sequences(),
            warnings=source.warnings,
            most_tokens=self.token_limit(),
            llm_request=self.llm_request(document),
        )

    def response(self, completion: Completion) -> Response:
        """The answer in the form that the request asked for. One that is withheld is an error, before any stream."""
        if not completion.assessment.answered_by:
            return JSONResponse(completion.as_error().model_dump(), WITHHELD_STATUS)
        if self.stream:
            return Response("".join(f"{event}\n\n" for event in self.events(completion)), media_type=EVENTS)
        return JSONResponse(self.whole(completion).model_dump())

    @model_validator(mode="wrap")
    @classmethod
    def _keep_document(cls, document: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Returns the validated body, which remembers its JSON."""
        body = validate(document)
        body._document = document
        return body

    @model_validator(mode="after")
    def _check_unread_fields(self) -> Self:
        """Returns the body if no field that the server does not read asks for anything."""
        for name, value in (self.model_extra or {}).items():
            check_honoured(name, value)
        return self
