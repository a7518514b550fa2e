"""OpenAI's chat completions protocol, so that an application can use this server by changing only its base URL."""

import json
import time
from typing import Annotated, Any

from fastapi.responses import JSONResponse, Response
from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationInfo,
    field_validator,
)

from gistline_core.inference.manifest import Decoding
from gistline_core.serving.bodies import JsonObject, Query, with_message
from gistline_core.serving.service import Reply

_PLAIN_TEXT_VALUES = {"n": 1, "tools": [], "functions": [], "response_format": {"type": "text"}}
"""The options that the model cannot honour, each with the value that asks for one plain text and so is allowed."""

Truthy = Annotated[bool, BeforeValidator(bool)]


class TextPart(BaseModel):
    """One part of a message's content."""

    text: str


class UserMessage(BaseModel):
    """A message of the role `user` that holds only text."""

    content: str | Annotated[list[TextPart], Field(fail_fast=True)]

    @property
    def text(self) -> str:
        """The content as one text, with a line break between its parts."""
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part.text for part in self.content)


class StreamOptions(BaseModel):
    """The `stream_options` of a chat request."""

    include_usage: Truthy = False


class ChatBody(JsonObject):
    """The body of `/v1/chat/completions`.

    Sampling settings and unknown keys are ignored, since the model answers as it was scored. Options that the model
    cannot honour are refused.
    """

    model_config = ConfigDict(extra="ignore")
    example = '{"messages": [{"role": "user", "content": "Your text."}]}'

    last_user_message: Annotated[UserMessage, with_message("The last user message must be text alone.")] = Field(
        validation_alias="messages"
    )
    max_tokens: PositiveInt | None = Field(None, validation_alias=AliasChoices("max_completion_tokens", "max_tokens"))
    stream: Truthy = False
    stream_options: StreamOptions = StreamOptions()
    n: Any = None
    tools: Any = None
    functions: Any = None
    response_format: Any = None

    def query(self, stored: Decoding) -> Query:
        """The query for the last user message. `max_tokens` counts only if it lowers the model's stored limit."""
        params = {}
        if self.max_tokens and self.max_tokens < stored.max_new_tokens:
            params["max_new_tokens"] = self.max_tokens
        return Query([self.last_user_message.text], params)

    @field_validator("last_user_message", mode="before")
    @classmethod
    def _pick_last_user_message(cls, messages: Any) -> Any:
        """The last message of the role `user`. The other messages are not read, so they may have any form."""
        if isinstance(messages, list):
            for message in reversed(messages):
                if isinstance(message, dict) and message.get("role") == "user":
                    return message
        raise ValueError(f"Send a list with a user message, such as {cls.example}")

    @field_validator("stream_options", mode="before")
    @classmethod
    def _default_stream_options(cls, options: Any) -> Any:
        """The options if they are an object, and otherwise an empty object."""
        return options if isinstance(options, dict) else {}

    @field_validator(*_PLAIN_TEXT_VALUES)
    @classmethod
    def _check_plain_text(cls, value: Any, info: ValidationInfo) -> Any:
        """Returns the option's value if it is null, or asks for one plain text."""
        if value not in (None, _PLAIN_TEXT_VALUES[str(info.field_name)]):
            raise ValueError(f"This model writes one plain text. Leave out {info.field_name}.")
        return value


def chat_response(body: ChatBody, reply: Reply) -> Response:
    """The reply as an OpenAI completion, or as server-sent events if the request asked for a stream.

    A stream has the text in one piece, since loops are taken out only when the text is whole.
    """
    (result,) = reply.results
    answer_id = result.id or ""  # the protocol has no null here
    head = {"id": answer_id, "created": int(time.time()), "model": reply.model, "warnings": result.output.warnings}
    message = {"role": "assistant", "content": result.output.text}
    choice = {"index": 0, "finish_reason": "length" if result.output.reached_limit else "stop"}
    usage = {
        "prompt_tokens": reply.tokens_read,
        "completion_tokens": reply.tokens_written,
        "total_tokens": reply.tokens_read + reply.tokens_written,
    }
    if not body.stream:
        completion = {"object": "chat.completion", "choices": [choice | {"message": message}], "usage": usage}
        return JSONResponse(head | completion)

    chunks: list[dict[str, Any]] = [
        {"choices": [choice | {"delta": message, "finish_reason": None}]},
        {"choices": [choice | {"delta": {}}]},
    ]
    if body.stream_options.include_usage:
        chunks.append({"choices": [], "usage": usage})
    events = [json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
    events.append("[DONE]")
    return Response("".join(f"data: {event}\n\n" for event in events), media_type="text/event-stream")
