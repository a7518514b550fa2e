"""Records that hold their rows inside a list: a chat's messages, or a document's sentence pairs."""

from collections.abc import Iterable, Iterator
from typing import Any

from gistline_core.data.readers.columns import Choice, Columns
from gistline_core.data.readers.record import Record
from gistline_core.inference.records import cell_at

CHAT_COLUMNS = ("user", "assistant")
_CHAT_KEYS = ("messages", "conversations", "conversation")
_ROLES = {"user": "user", "human": "user", "assistant": "assistant", "gpt": "assistant", "model": "assistant"}
_NOT_SPEAKERS = ("system", "developer")


def chat_column(columns: Columns) -> str | None:
    return next((key for key in _CHAT_KEYS if {f"{key}.role", f"{key}.from"} & set(columns.cells)), None)


def exchanges(records: Iterable[Record], column: str) -> Iterator[Record]:
    """The user's turn and the assistant's become columns. Longer conversations are no pair of texts."""
    for record in records:
        messages = [one for one in record.cells.get(column) or [] if isinstance(one, dict)]
        said = [(str(one.get("role") or one.get("from")).lower(), _content(one)) for one in messages]
        turns = [(_ROLES.get(role, role), text) for role, text in said if role not in _NOT_SPEAKERS]
        others = {name: cell for name, cell in record.cells.items() if name != column}
        if tuple(role for role, _ in turns) == CHAT_COLUMNS[: len(turns)]:
            yield record._replace(cells=others | dict.fromkeys(CHAT_COLUMNS) | dict(turns))
        else:
            yield Record(record.line, others, "a conversation that is not one question and its answer")


def shared_list(choice: Choice, columns: Columns) -> str | None:
    """The list of records in which the sources and the targets all lie."""
    outer, *others = {name.rpartition(".")[0] for name in (*choice.sources, *choice.targets)}
    return outer if choice.sources and choice.targets and not others and outer in columns.cells else None


def items(records: Iterable[Record], column: str) -> Iterator[Record]:
    """A row for each item, with the cells around the list."""
    for record in records:
        others = {name: cell for name, cell in record.cells.items() if name != column.partition(".")[0]}
        found = cell_at(record.cells, column)
        for item in found if isinstance(found, list) and found else [found]:
            yield record._replace(cells=others | {column: item})


def _content(message: dict[str, Any]) -> Any:
    content = message.get("content") or message.get("value")
    return (
        [part.get("text") if isinstance(part, dict) else part for part in content]
        if isinstance(content, list)
        else content
    )
