"""Chat records: a list of messages, or a prompt and a completion that are lists of messages."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from gistline_core.data.readers.columns import Choice, Columns
from gistline_core.data.readers.llm_logs.fields import unpacked
from gistline_core.data.readers.record import Record
from gistline_core.data.readers.replayable import Replayable
from gistline_core.inference.records import cell_at
from gistline_core.inference.turns import ASSISTANT, SYSTEM, USER, Turn

LONG_CONVERSATION = "a conversation that is not one question and its answer"
_MESSAGES_NAMES = ("messages", "conversations", "conversation")
ROLES = {
    SYSTEM: SYSTEM,
    "developer": SYSTEM,
    USER: USER,
    "human": USER,
    ASSISTANT: ASSISTANT,
    "gpt": ASSISTANT,
    "model": ASSISTANT,
}
REASONING_PARTS = ("thinking", "reasoning", "reasoning_text")
_REASONING = re.compile(
    r"""\s*<(?P<tag>think|thinking|thought|reasoning)>.*?(?:</(?P=tag)>|\Z)\s*
    | \s*\[think\].*?(?:\[/think\]|\Z)\s*
    | (?:(?!<think>).)*?</think>\s*  # Some models get the opening tag in their prompt.""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)


def messages_column(columns: Columns) -> str | None:
    """The column that holds whole conversations, or None."""
    return next((name for name in _MESSAGES_NAMES if {f"{name}.role", f"{name}.from"} & set(columns.cells)), None)


def with_messages_unpacked(record: Record) -> Record:
    """The record with its messages as a list, where a table holds them as JSON in a string."""
    packed = {name: cell for name in _MESSAGES_NAMES if isinstance(cell := record.cells.get(name), str)}
    return record._replace(cells=record.cells | {name: unpacked(cell) for name, cell in packed.items()})


def ends_with_answer(messages: Any) -> bool:
    """Whether the last of a cell's messages is the assistant's."""
    return any(turn.role == ASSISTANT for turn in _turns(messages, USER)[-1:])


def is_prompt_and_completion(columns: Columns, choice: Choice) -> bool:
    """Whether the chosen columns are the halves of a chat. A conversation that is to be summarised is not."""
    if len(choice.sources) != 1 or len(choice.targets) > 1:
        return False
    if choice.targets and ASSISTANT in _roles_in(columns, choice.targets[0]):
        return True
    return _roles_in(columns, choice.sources[0]) - {SYSTEM} == {USER}


def chat_records(records: Iterable[Record], prompt_column: str, answer_column: str | None = None) -> Iterator[Record]:
    """The records with the cells `system`, `user` and `assistant` in place of their messages.

    A longer conversation is no pair of texts, and is marked as left out.
    """
    for record in records:
        turns = _turns(record.cells.get(SYSTEM), SYSTEM) + _turns(cell_at(record.cells, prompt_column), USER)
        if answer_column:  # Preference data repeats the prompt before the answer.
            turns += _turns(cell_at(record.cells, answer_column), ASSISTANT)[-1:]
        system_text = "\n".join(turn.text for turn in turns if turn.role == SYSTEM)
        exchange = [turn for turn in turns if turn.role != SYSTEM]
        cells = {name: cell for name, cell in record.cells.items() if name not in (prompt_column, answer_column)}
        if [turn.role for turn in exchange] == [USER, ASSISTANT][: len(exchange)]:
            texts = {SYSTEM: system_text or None, USER: None, ASSISTANT: None} | dict(exchange)
            yield record._replace(cells=cells | texts)
        else:
            yield Record(record.line, cells, LONG_CONVERSATION)


def source_roles(records: Iterable[Record]) -> tuple[list[str], Iterator[Record]]:
    """The roles whose texts make the source, and the chat records again. The system counts where its text varies."""
    replayable = Replayable(records)
    first_text = ""
    for record in replayable:
        text = "" if record.left_out else (record.cells[SYSTEM] or "").strip()
        first_text = first_text or text
        if text and text != first_text:
            return [SYSTEM, USER], iter(replayable)
    return [USER], iter(replayable)


def without_reasoning(target: str, source: str) -> str:
    """The target without the block in which a model reasoned before it, unless the source starts with one too."""
    block = _REASONING.match(target) if "<" in target or "[" in target else None
    if not block or _REASONING.match(source):
        return target
    return target[block.end() :]


def _roles_in(columns: Columns, column: str) -> set[str]:
    """The roles of all messages in the column's first cells."""
    lists = (cell for cell in columns.cells[column] if isinstance(cell, list))
    return {_role(message) for messages in lists for message in messages if isinstance(message, dict)}


def _role(message: dict[str, Any]) -> str:
    role = str(message.get("role") or message.get("from")).strip().lower()
    return ROLES.get(role, role)


def _turns(cell: Any, role_of_text: str) -> list[Turn]:
    """The turns of a list of messages. A plain text is one turn."""
    messages = [item for item in cell if isinstance(item, dict)] if isinstance(cell, list) else []
    if messages and any("role" in message or "from" in message for message in messages):
        return [Turn(_role(message), text_of(message.get("content") or message.get("value"))) for message in messages]
    return [Turn(role_of_text, text_of(cell))] if cell else []


def text_of(content: Any) -> str:
    """A message's text. Its text parts are joined, with a space where they bring none."""
    if isinstance(content, dict):
        is_reasoning = content.get("type") in REASONING_PARTS or content.get("thought")
        return "" if is_reasoning else text_of(content.get("text") or content.get("parts"))
    if not isinstance(content, list):
        return "" if content is None else str(content)
    pieces: list[str] = []
    for text in filter(None, map(text_of, content)):
        if pieces and not pieces[-1][-1].isspace() and not text[0].isspace():
            pieces.append(" ")
        pieces.append(text)
    return "".join(pieces)
