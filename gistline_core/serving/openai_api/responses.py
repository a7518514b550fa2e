"""OpenAI's Responses API. No response is stored, so none can be fetched or continued."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import PositiveInt, field_validator

from gistline_core.serving.bodies import with_message
from gistline_core.serving.llm_requests import Document, LlmRequest
from gistline_core.serving.openai_api.messages import MESSAGES_RULE, Message, Messages
from gistline_core.serving.openai_api.protocol import Completion, OpenAIBody, check_honoured
from gistline_core.serving.replies import Assessment, JsonReply

Status = Literal["completed", "incomplete"]


class OutputText(JsonReply):
    """The model's text."""

    type: Literal["output_text"] = "output_text"
    text: str
    annotations: list[Any] = []


class OutputMessage(JsonReply):
    """The one item of a response's output."""

    id: str
    type: Literal["message"] = "message"
    role: Literal["assistant"] = "assistant"
    status: Status
    content: list[OutputText]


class ResponseUsage(JsonReply):
    """The tokens that the writer of the answer read and wrote, by its own vocabulary."""

    input_tokens: int
    output_tokens: int
    total_tokens: int
    input_tokens_details: dict[str, int] = {"cached_tokens": 0, "cache_write_tokens": 0}
    output_tokens_details: dict[str, int] = {"reasoning_tokens": 0}


class ModelResponse(Assessment):
    """OpenAI's response. Its id takes feedback."""

    id: str
    object: Literal["response"] = "response"
    created_at: int
    model: str
    status: Status
    incomplete_details: dict[str, str] | None
    output: list[OutputMessage]
    usage: ResponseUsage
    metadata: dict[str, str]
    """The request's own."""
    error: None = None
    store: bool = False
    tools: list[Any] = []
    tool_choice: Literal["none"] = "none"
    parallel_tool_calls: bool = False


class ResponsesBody(OpenAIBody):
    """OpenAI's request for a response. Of its other fields, those that ask for more than a text are refused."""

    example = '{"input": "Your text."}'

    input: Annotated[str | Messages, with_message(f"Send a string, or {MESSAGES_RULE}")]
    instructions: str | None = None
    max_output_tokens: PositiveInt | None = None
    metadata: dict[str, str] | None = None
    text: dict[str, Any] | None = None

    def conversation(self) -> list[Message]:
        messages = [Message(role="user", content=self.input)] if isinstance(self.input, str) else self.input
        return [Message(role="system", content=self.instructions or ""), *messages]

    def token_limit(self) -> int | None:
        return self.max_output_tokens

    def llm_request(self, document: Document) -> LlmRequest:
        chat: Document = {name: document[name] for name in ("model", "temperature", "top_p") if name in document}
        chat["messages"] = [{"role": turn.role, "content": turn.text} for turn in self.conversation() if turn.text]
        if self.max_output_tokens:
            chat["max_tokens"] = self.max_output_tokens
        return LlmRequest(chat, response=document)

    def whole(self, completion: Completion) -> ModelResponse:
        status: Status = "incomplete" if completion.cut_off else "completed"
        read, written = completion.tokens_read, completion.tokens_written
        return ModelResponse(
            id=completion.id,
            created_at=completion.created,
            model=completion.model,
            status=status,
            incomplete_details={"reason": "max_output_tokens"} if completion.cut_off else None,
            output=[
                OutputMessage(id=f"msg_{completion.id}", status=status, content=[OutputText(text=completion.text)])
            ],
            usage=ResponseUsage(input_tokens=read, output_tokens=written, total_tokens=read + written),
            metadata=self.metadata or {},
            **completion.assessment.model_dump(),
        )

    def events(self, completion: Completion) -> Iterator[str]:
        response = self.whole(completion).model_dump()
        (item,) = response["output"]
        (part,) = item["content"]
        begun: dict[str, Any] = response | {
            "status": "in_progress",
            "incomplete_details": None,
            "output": [],
            "usage": None,
        }
        place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        events: dict[str, dict[str, Any]] = {
            "response.created": {"response": begun},
            "response.in_progress": {"response": begun},
            "response.output_item.added": {"output_index": 0, "item": item | {"status": "in_progress", "content": []}},
            "response.content_part.added": place | {"part": part | {"text": ""}},
            "response.output_text.delta": place | {"delta": completion.text, "logprobs": []},
            "response.output_text.done": place | {"text": completion.text, "logprobs": []},
            "response.content_part.done": place | {"part": part},
            "response.output_item.done": {"output_index": 0, "item": item},
            f"response.{response['status']}": {"response": response},
        }
        for number, (kind, event) in enumerate(events.items()):
            yield f"event: {kind}\ndata: {json.dumps({'type': kind, 'sequence_number': number} | event)}"

    @field_validator("text")
    @classmethod
    def _check_format(cls, text: dict[str, Any] | None) -> dict[str, Any] | None:
        """Returns the settings of the text if they ask for a plain one."""
        check_honoured("text.format", (text or {}).get("format"))
        return text
