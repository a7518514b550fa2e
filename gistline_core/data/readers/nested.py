"""Lists inside a record: a chat's messages, a document's sentence pairs, and lists that were printed into a cell."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import Any

from gistline_core.data.readers.columns import Choice, Columns
from gistline_core.data.readers.record import Record
from gistline_core.inference.records import cell_at

CHAT_COLUMNS = ("user", "assistant")
_CHAT_KEYS = ("messages", "conversations", "conversation")
_ROLES = {"user": "user", "human": "user", "assistant": "assistant", "gpt": "assistant", "model": "assistant"}
_NOT_SPEAKERS = ("system", "developer")

_PRINTED_ITEM = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_PRINTED_LIST = re.compile(rf"\s*\[\s*(?:(?:{_PRINTED_ITEM})[\s,]*)*+\]\s*")


def chat_column(columns: Columns) -> str | None:
    """The column that holds a chat's messages, or None."""
    return next((key for key in _CHAT_KEYS if {f"{key}.role", f"{key}.from"} & set(columns.cells)), None)


def chat_records(records: Iterable[Record], column: str) -> Iterator[Record]:
    """The records with the cells `user` and `assistant` in place of the messages in the column.

    A longer conversation is no pair of texts, and is marked as left out.
    """
    for record in records:
        turns = _turns(record.cells.get(column) or [])
        other_cells = {name: cell for name, cell in record.cells.items() if name != column}
        roles = tuple(role for role, _ in turns)
        if roles == CHAT_COLUMNS[: len(roles)]:
            yield record._replace(cells=other_cells | dict.fromkeys(CHAT_COLUMNS) | dict(turns))
        else:
            yield Record(record.line, other_cells, "a conversation that is not one question and its answer")


def _turns(messages: Iterable[Any]) -> list[tuple[str, Any]]:
    """The role and the content of each message, without the system's."""
    turns = []
    for message in messages:
        if isinstance(message, dict):
            role = str(message.get("role") or message.get("from")).lower()
            if role not in _NOT_SPEAKERS:
                turns.append((_ROLES.get(role, role), _content(message)))
    return turns


def _content(message: dict[str, Any]) -> Any:
    """A message's text, or the texts of its parts."""
    content = message.get("content") or message.get("value")
    if isinstance(content, list):
        return [part.get("text") if isinstance(part, dict) else part for part in content]
    return content


def shared_list(choice: Choice, columns: Columns) -> str | None:
    """The column whose list of records holds all the sources and targets, or None."""
    if not choice.sources or not choice.targets:
        return None
    parents = {name.rpartition(".")[0] for name in (*choice.sources, *choice.targets)}
    if len(parents) > 1:
        return None
    parent = parents.pop()
    return parent if parent in columns.cells else None


def item_records(records: Iterable[Record], column: str) -> Iterator[Record]:
    """A record for each item of the column's list, with the cells around the list."""
    for record in records:
        other_cells = {name: cell for name, cell in record.cells.items() if name != column.partition(".")[0]}
        cell = cell_at(record.cells, column)
        items = cell if isinstance(cell, list) and cell else [cell]
        for item in items:
            yield record._replace(cells=other_cells | {column: item})


def is_printed_list(cell: Any) -> bool:
    """Whether the cell is a list of strings as pandas (`['a', 'b']`) or `datasets` (`['a' 'b']`) prints it."""
    return isinstance(cell, str) and bool(_PRINTED_LIST.fullmatch(cell))


def with_printed_lists_parsed(cells: dict[str, Any], columns: list[str]) -> dict[str, Any]:
    """The cells, with a list in place of each printed list in these columns."""
    return cells | {name: _printed_items(name, cells[name]) for name in columns if is_printed_list(cells.get(name))}


def _printed_items(column: str, cell: str) -> list[str]:
    """The strings of a printed list. They are parsed one by one, as Python would join those without commas."""
    try:
        return [ast.literal_eval(item) for item in re.findall(_PRINTED_ITEM, cell)]
    except SyntaxError:
        raise ValueError(f"{column!r} looks like a printed list, but has a broken escape") from None
