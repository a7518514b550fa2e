"""Every field of a logged record, however deep it lies and however a tool has packed it."""

import ast
import json
import re
import warnings
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from gistline_core.inference.records import plain_name

MAX_DEPTH = 16
_PACKED = re.compile(r"""\s*(?:\{\s*["'}]|\[\s*[\[\]{"']|"|null\s*\Z)""")
_TEXT_KEYS = {"content", "text", "parts", "refusal"}
"""What these hold is a message's text, even if it is JSON."""
_ALTERNATIVES = {"choices", "candidates", "generations"}
_UNREAD = re.compile(r"headers|filterresults|^(?:tools|functions|logprobs|responseformat|reasoning.*|embedding)$")
_TRAILING = r"(?:body|payload|json|data|text|messages?)*$"
_REQUEST = re.compile(rf"(?:req|request|inputs?|prompts?|messages|^contents|^body|^params){_TRAILING}")
_RESPONSE = re.compile(
    rf"(?:resp|response|outputs?|completion|results?|answer|reply|choices|candidates|generations?){_TRAILING}"
)

key_of = lru_cache(maxsize=4096)(plain_name)


class Field(NamedTuple):
    """A value inside a record. An item of a list has the list's path."""

    path: tuple[str, ...]
    """The keys that lead to it, without case and separators."""
    value: Any
    in_request: bool = False
    in_response: bool = False
    packed: Any = None
    """The value as the record has it."""

    @property
    def key(self) -> str:
        """The last key of the path."""
        return self.path[-1] if self.path else ""


def names_request(key: str) -> bool:
    """Whether a plain key, such as `requestbody` or `inputs`, is one that tools keep a request under."""
    return bool(_REQUEST.search(key)) and not names_response(key)


@lru_cache(maxsize=4096)
def names_response(key: str) -> bool:
    """Whether a plain key, such as `responsebody` or `outputs`, is one that tools keep a response under."""
    return bool(_RESPONSE.search(key))


def fields_of(cells: dict[str, Any]) -> Iterator[Field]:
    """The record and all its fields, outermost first. Of several answers to one request, only the first is opened."""
    pending = deque([Field((), unpacked(cells))])
    while pending:
        field = pending.popleft()
        yield field
        if isinstance(field.value, list):
            items = field.value[:1] if field.key in _ALTERNATIVES else field.value
            pending += (field._replace(value=item) for item in items)
        elif isinstance(field.value, dict) and len(field.path) < MAX_DEPTH:
            for name, cell in field.value.items():
                key = key_of(str(name))
                if cell is None or _UNREAD.search(key):
                    continue
                in_response = field.in_response or names_response(key)
                in_request = not in_response and (field.in_request or names_request(key))
                value = cell if key in _TEXT_KEYS else unpacked(cell)
                pending.append(Field((*field.path, key), value, in_request, in_response, cell))


def unpacked(value: Any) -> Any:
    """The value as plain lists and objects, from JSON in a string, OpenTelemetry's attributes or dotted keys."""
    while isinstance(value, str) and _PACKED.match(value):
        decoded = _decoded(value)
        if decoded is value:
            break
        value = decoded
    if isinstance(value, list) and value and all(isinstance(item, dict) and _is_attribute(item) for item in value):
        value = {item["key"]: _attribute_value(item["value"]) for item in value}
    if isinstance(value, dict) and any("." in str(name) for name in value):
        return _nested(value)
    return value


def _decoded(text: str) -> Any:
    """What a text spells as JSON, or as Python, in which pandas writes a cell. Any other text is returned as it is."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        if text.lstrip().startswith('"'):
            return text
    try:
        with warnings.catch_warnings(action="ignore"):  # A warning about an escape would quote the text.
            return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


def _is_attribute(item: dict[str, Any]) -> bool:
    return isinstance(item.get("key"), str) and "value" in item


def _attribute_value(value: Any) -> Any:
    """The value inside OpenTelemetry's wrappers, such as `{"arrayValue": {"values": [{"stringValue": "stop"}]}}`."""
    if isinstance(value, list):
        return unpacked(list(map(_attribute_value, value)))
    wrapped = [inner for inner in value.values() if inner is not None] if isinstance(value, dict) else []
    return _attribute_value(wrapped[0]) if len(wrapped) == 1 else value


def _nested(flat: dict[str, Any], depth: int = 0) -> Any:
    """The object that dotted keys spell. Numbered keys, as in `prompt.0.role`, make a list."""
    plain: dict[str, Any] = {}
    groups: dict[str, dict[str, Any]] = {}
    for name, cell in flat.items():
        outer, dot, inner = str(name).partition(".")
        if not dot or depth == MAX_DEPTH:
            plain[str(name)] = cell
        elif cell not in (None, ""):
            groups.setdefault(outer, {})[inner] = cell
    nested = plain | {outer: _nested(group, depth + 1) for outer, group in groups.items()}
    if depth and all(name.isdecimal() for name in nested):
        return [nested[name] for name in sorted(nested, key=int)]
    return nested
