"""OpenAI's chat completions, so that an application can swap a hosted model for ours by its address."""

import json
import time
from typing import Any

from fastapi.responses import JSONResponse, Response

from gistline_core.errors import InputError
from gistline_core.inference.manifest import Decoding
from gistline_core.serving.bodies import Query
from gistline_core.serving.service import Reply

EXAMPLE = '{"messages": [{"role": "user", "content": "Your text."}]}'
_HARMLESS = {"n": 1, "tools": [], "functions": [], "response_format": {"type": "text"}}


def chat_query(given: dict[str, Any], stored: Decoding) -> Query:
    """Sampling settings are ignored, since the model answers as it was scored. What it cannot honour is refused."""
    for key, harmless in _HARMLESS.items():
        if given.get(key) not in (None, harmless):
            raise InputError(f"This model writes one plain text. Leave out {key}.")
    limit = given.get("max_completion_tokens", given.get("max_tokens"))
    if limit is not None and (type(limit) is not int or limit < 1):
        raise InputError("max_tokens must be a whole number above 0.")
    lower = {"max_new_tokens": limit} if limit and limit < stored.max_new_tokens else {}
    return Query([_last_user_text(given.get("messages"))], lower)


def chat_response(given: dict[str, Any], reply: Reply) -> Response:
    """A stream has the text in one piece, since loops are taken out only when it is whole."""
    (result,) = reply.results
    head = {"id": result.id, "created": int(time.time()), "model": reply.model}
    message = {"role": "assistant", "content": result.output.text}
    end = {"index": 0, "finish_reason": "length" if result.output.reached_limit else "stop"}
    usage = {"prompt_tokens": reply.tokens_read, "completion_tokens": reply.tokens_written}
    usage["total_tokens"] = sum(usage.values())
    if not given.get("stream"):
        return JSONResponse(
            head | {"object": "chat.completion", "choices": [end | {"message": message}], "usage": usage}
        )
    chunks: list[dict[str, Any]] = [
        {"choices": [end | {"delta": message, "finish_reason": None}]},
        {"choices": [end | {"delta": {}}]},
    ]
    if isinstance(options := given.get("stream_options"), dict) and options.get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    events = [*(json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks), "[DONE]"]
    return Response("".join(f"data: {event}\n\n" for event in events), media_type="text/event-stream")


def _last_user_text(messages: Any) -> str:
    listed = messages if isinstance(messages, list) else []
    asked = [one.get("content") for one in listed if isinstance(one, dict) and one.get("role") == "user"]
    if not asked:
        raise InputError(f"Send a message of the user's, such as {EXAMPLE}")
    parts: list[Any] = asked[-1] if isinstance(asked[-1], list) else [{"text": asked[-1]}]
    if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in parts):
        raise InputError("The last message of the user's must be text alone.")
    return "\n".join(part["text"] for part in parts)
