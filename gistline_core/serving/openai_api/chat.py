"""OpenAI's chat completions."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, PositiveInt

from gistline_core.serving.bodies import with_message
from gistline_core.serving.llm_requests import Document, LlmRequest
from gistline_core.serving.openai_api.messages import Message, Messages
from gistline_core.serving.openai_api.protocol import Completion, OpenAIBody
from gistline_core.serving.replies import Assessment, JsonReply

_MAX_STOP_SEQUENCES = 16
Stop = Annotated[
    str | Annotated[list[str], Field(max_length=_MAX_STOP_SEQUENCES, fail_fast=True)] | None,
    with_message(f"Send a string, or a list of up to {_MAX_STOP_SEQUENCES}."),
]


class AssistantMessage(JsonReply):
    """The model's text."""

    role: Literal["assistant"] = "assistant"
    content: str


class Choice(JsonReply):
    """The one answer of a completion."""

    index: int = 0
    message: AssistantMessage
    finish_reason: Literal["stop", "length"]
    logprobs: None = None


class ChatUsage(JsonReply):
    """The tokens that the writer of the answer read and wrote, by its own vocabulary."""

    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class ChatCompletion(Assessment):
    """OpenAI's chat completion. Its id takes feedback."""

    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    choices: list[Choice]
    usage: ChatUsage


class StreamOptions(BaseModel):
    """What a stream should hold besides the text."""

    include_usage: bool | None = None


class ChatBody(OpenAIBody):
    """OpenAI's request for a chat completion. Of its other fields, those that ask for more than a text are refused."""

    example = '{"messages": [{"role": "user", "content": "Your text."}]}'

    messages: Messages
    max_completion_tokens: PositiveInt | None = None
    max_tokens: PositiveInt | None = None
    stop: Stop = None
    stream_options: StreamOptions | None = None

    def conversation(self) -> list[Message]:
        return self.messages

    def token_limit(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens

    def stop_sequences(self) -> list[str]:
        given = [self.stop] if isinstance(self.stop, str) else self.stop or []
        return [sequence for sequence in given if sequence]

    def llm_request(self, document: Document) -> LlmRequest:
        return LlmRequest(document)

    def whole(self, completion: Completion) -> ChatCompletion:
        message = AssistantMessage(content=completion.text)
        read, written = completion.tokens_read, completion.tokens_written
        return ChatCompletion(
            id=completion.id,
            created=completion.created,
            model=completion.model,
            choices=[Choice(message=message, finish_reason="length" if completion.cut_off else "stop")],
            usage=ChatUsage(prompt_tokens=read, completion_tokens=written, total_tokens=read + written),
            **completion.assessment.model_dump(),
        )

    def events(self, completion: Completion) -> Iterator[str]:
        head = self.whole(completion).model_dump()
        head["object"] = "chat.completion.chunk"
        (choice,), usage = head.pop("choices"), head.pop("usage")
        message = choice.pop("message")
        chunks: list[dict[str, Any]] = [
            {"choices": [choice | {"delta": message, "finish_reason": None}]},
            {"choices": [choice | {"delta": {}}]},
        ]
        if self.stream_options and self.stream_options.include_usage:
            chunks.append({"choices": [], "usage": usage})

        for chunk in chunks:
            yield f"data: {json.dumps(head | chunk)}"
        yield "data: [DONE]"
