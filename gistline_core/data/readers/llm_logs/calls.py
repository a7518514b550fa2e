"""The calls to an LLM that a record holds.

Tools differ in their keys and wrappers, and agree in what lies inside: the request is a list of messages or a prompt
under a key such as `request` or `input`, and the answer is a message or a text under one such as `response`.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from gistline_core.data.readers.chats import REASONING_PARTS, ROLES, text_of
from gistline_core.data.readers.llm_logs.fields import Field, fields_of, key_of, names_request, names_response, unpacked
from gistline_core.data.readers.llm_logs.outcomes import REASONS, Outcome
from gistline_core.data.readers.origin import COMPLETION_TOKENS, LLM_MODEL
from gistline_core.inference.turns import ASSISTANT, SYSTEM, USER, Turn

CUSTOM_ID = "custom_id"
NO_RESPONSE = "request with no response"

_ROLES = ROLES | {"ai": ASSISTANT, "chatbot": ASSISTANT, "tool": "tool", "function": "tool"}
_SYSTEM_KEYS = ("system", "systemprompt", "systemmessage", "instructions", "systeminstruction", "systeminstructions")
_ID_KEYS = ("id", "requestid", "spanid", "traceid", "recordid")
_BATCH_BODIES = ("body", "params")
"""Where a batch's line has its request, in which the assistant's last turn is a prefill and never the answer."""
_SPAN_LISTS = ("spans", "observations")
_SPAN_KINDS = {("runtype",), ("type",), ("spantype",), ("attributes", "mlflow", "spantype")}
_OUTER_SPANS = ("chain", "span", "agent", "prompt", "parser", "tool", "retriever")
_ATTACHMENT = re.compile("image|audio|video|file|document|inlinedata|blob")
_BROKEN_JSON = re.compile(r"""\s*(?:data: )?\[*\s*\{\s*\\*["']""")


class Call(NamedTuple):
    """A request and its answer."""

    turns: tuple[Turn, ...]
    """The request's messages, which end with the user's."""
    answer: str
    problem: str | None
    """The reason why the answer is no target."""
    cells: dict[str, Any]
    """The id, the model's name and what the answer took. Nothing else is kept, since logs hold headers and keys."""
    is_measured: bool
    """Whether the record has what only a log has, such as the reason why the answer ended."""
    has_bare_answer: bool
    """Whether the answer is a text with nothing of a protocol around it."""
    has_attachment: bool
    """Whether the request has an image or a file, and so more than its text."""
    is_outer_span: bool
    """Whether a tracing tool recorded it for the code around the call."""


def calls_in(cells: dict[str, Any]) -> list[Call]:
    """The record's call, or for a whole trace those of its spans."""
    fields = list(fields_of(cells))
    spans = (field.value for field in fields if field.key in _SPAN_LISTS and isinstance(field.value, dict))
    calls = (_call(list(fields_of(span))) for span in spans)
    # The code around a call often has the same messages, and comes first.
    if innermost := {call.turns: call for call in calls if call}:
        return list(innermost.values())
    call = _call(fields)
    return [call] if call else []


def is_one_call(document: dict[str, Any]) -> bool:
    """Whether a JSON document is the record of a call, and no collection of records."""
    requests = (cell for name, cell in document.items() if names_request(key_of(name)))
    messages = (cell.get("messages") if isinstance(cell, dict) else cell for cell in requests)
    return any(map(_turns, messages)) and any(call.is_measured for call in calls_in(document))


def is_batch_result(cells: dict[str, Any]) -> bool:
    """Whether a record without a request is a line of a batch's results or errors."""
    halves = (unpacked(cells.get(name)) for name in ("response", "result", "error"))
    return CUSTOM_ID in cells and any(isinstance(half, dict) for half in halves)


def _call(fields: list[Field]) -> Call | None:
    """The call that a record's fields describe, or None."""
    if not any(field.in_request for field in fields):
        return None
    outcome = Outcome(fields)
    cells = outcome.cells()
    has_choices = any(field.key in ("choices", "generations") and isinstance(field.value, dict) for field in fields)
    is_measured = has_choices or bool(outcome.finish_reasons()) or {COMPLETION_TOKENS, LLM_MODEL} <= set(cells)

    request = next((field for field in fields if field.in_request and _has_user(_turns(field.value))), None)
    if request:
        turns = _turns(request.value)
    elif (request := _plain_prompt(fields)) and (is_measured or _names_its_model(request, fields)):
        turns = [Turn(USER, request.value if isinstance(request.value, str) else request.packed)]
    else:
        return None

    answer = response = _answer(fields)
    if turns[-1].role == ASSISTANT:
        last_turn = turns.pop().text
        if response:
            answer = _after_prefill(last_turn, response)
        elif not (CUSTOM_ID in fields[0].value and request.path[0] in _BATCH_BODIES):
            answer = last_turn
    if all(turn.role != SYSTEM for turn in turns) and (system := _system_message(request, fields)):
        turns.insert(0, Turn(SYSTEM, system))

    problem = None if answer.strip() else NO_RESPONSE
    if ending := outcome.ending():
        problem = REASONS[ending]
    has_attachment = any(map(_is_attachment, fields))
    is_outer_span = any(field.path in _SPAN_KINDS and str(field.value).lower() in _OUTER_SPANS for field in fields)
    is_bare = not is_measured and any(len(field.path) == 1 and field.value == response for field in fields)
    cells = _labels(fields[0].value) | cells
    return Call(tuple(turns), answer, problem, cells, is_measured, is_bare, has_attachment, is_outer_span)


def _labels(record: dict[str, Any]) -> dict[str, Any]:
    """The record's id, and its split if it names one."""
    plain = {key_of(name): cell for name, cell in record.items() if isinstance(cell, str | int) and cell != ""}
    labels = {"split": plain["split"]} if "split" in plain else {}
    if CUSTOM_ID in record:
        return {CUSTOM_ID: record[CUSTOM_ID]} | labels
    return next(({"id": plain[key]} for key in _ID_KEYS if key in plain), {}) | labels


def _has_user(turns: list[Turn]) -> bool:
    return any(turn.role == USER for turn in turns)


def _turns(value: Any) -> list[Turn]:
    """The turns of a list of messages. Empty for any other value."""
    if not isinstance(value, list):
        return []
    if len(value) == 1 and isinstance(value[0], list):  # LangChain sends a batch of one.
        return _turns(value[0])
    messages = filter(None, map(_message, value))
    return [Turn(role, "\n".join(_texts(content))) for role, content in messages]


def _message(value: Any) -> tuple[str, Any] | None:
    """The role and the content of a message, or None for any other value."""
    if not isinstance(value, dict):
        return None
    role = value.get("role") or value.get("type")
    if role == "constructor" and isinstance(value.get("id"), list):  # LangChain names a class, such as HumanMessage.
        role = re.sub(r".*\W|Message\w*", "", ".".join(map(str, value["id"])))
    inner = next((value[key] for key in ("kwargs", "data", "message") if isinstance(value.get(key), dict)), value)
    role = _ROLES.get(str(inner.get("role") or role).lower())
    content = inner.get("content") or inner.get("parts") or inner.get("contents") or inner.get("text")
    return (role, content) if role else None


def _texts(content: Any) -> Iterator[str]:
    """The texts of a message's parts, without any reasoning."""
    if isinstance(content, str):
        yield content
    elif isinstance(content, list):
        for part in content:
            yield from _texts(part)
    elif isinstance(content, dict) and content.get("type") not in REASONING_PARTS and not content.get("thought"):
        yield from _texts(content.get("text") or content.get("content") or content.get("parts"))


def _plain_prompt(fields: list[Field]) -> Field | None:
    """The longest text under a key such as `prompt`. Inside a request, a text that is JSON counts too."""
    prompts = [
        field
        for field in fields
        if field.in_request
        and names_request(field.key)
        and (_is_text(field.value) or (field.key in ("prompt", "input") and field.path[1:] and _is_json_text(field)))
    ]
    return max(prompts, key=lambda field: len(str(field.value)), default=None)


def _is_json_text(field: Field) -> bool:
    return isinstance(field.packed, str) and isinstance(field.value, dict) and "model" not in field.value


def _names_its_model(prompt: Field, fields: list[Field]) -> bool:
    """Whether a prompt lies in the body of a request, beside `model`."""
    return len(prompt.path) > 1 and any(field.path == (*prompt.path[:-1], "model") for field in fields)


def _system_message(request: Field, fields: list[Field]) -> str:
    """The instructions that some protocols keep beside the messages."""
    places = (request.path[:-1], request.path[:-2])
    for field in fields:
        # OpenTelemetry's `gen_ai.system` is the provider's name.
        if field.key in _SYSTEM_KEYS and field.path[:-1] in places and field.path[-2:] != ("genai", "system"):
            return "\n".join(_texts(field.value))
    return ""


def _is_attachment(field: Field) -> bool:
    """Whether the field shows that a part of a message is not text."""
    if not field.in_request or field.path[-2:-1] not in (("content",), ("parts",)):
        return False
    return bool(_ATTACHMENT.search(str(field.value) if field.key == "type" else field.key))


def _answer(fields: list[Field]) -> str:
    """The response's text: that of its stream, or of its last message, or else its longest text."""
    response = [field for field in fields if field.in_response or not field.path]
    texts = [field for field in response if isinstance(field.value, str)]
    if pieces := [field.value for field in texts if field.path[-2:] in (("delta", "text"), ("delta", "content"))]:
        return "".join(pieces)

    messages = [(field.path, message) for field in response if (message := _message(field.value))]
    answers = [(path, content) for path, (role, content) in messages if role == ASSISTANT]
    if answers:
        outermost = [content for path, content in answers if path == answers[0][0]]
        return text_of(list(_texts(outermost[-1])))

    named = (field for field in texts if field.key in ("text", "content") or names_response(field.key))
    return max((field.value for field in named if _is_text(field.value)), key=len, default="")


def _after_prefill(last_turn: str, response: str) -> str:
    """The whole answer to a request that ends with a turn of the assistant.

    That turn is the answer's start only if the response continues it. Some tools log the answer there too, and some
    models ignore a prefill and begin a sentence of their own.
    """
    is_repeated = response.strip() in last_turn or response.lstrip().startswith(last_turn.strip())
    has_space = last_turn[-1:].isspace() or not response[0].isalnum()
    if is_repeated or (response[0].isupper() and not has_space):
        return response
    return last_turn + response if has_space else f"{last_turn} {response}"


def _is_text(value: Any) -> bool:
    """Whether the value is a text, and not JSON that a tool has shortened."""
    return isinstance(value, str) and bool(value.strip()) and not _BROKEN_JSON.match(value)
