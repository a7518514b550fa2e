"""The turns of a request to an LLM, as the readers of logs and the server both see them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

SYSTEM, USER, ASSISTANT = "system", "user", "assistant"


class Turn(NamedTuple):
    """One message of a chat."""

    role: str
    text: str


class Chat(NamedTuple):
    """A request's turns, sorted by what they are for."""

    system: str
    """The system's messages, a line each."""
    asked: tuple[str, ...]
    """The user's messages since the last answer."""
    earlier: tuple[Turn, ...] = ()
    """The turns before those: examples, or the history of a conversation."""

    @classmethod
    def of(cls, turns: Sequence[Turn]) -> Self:
        """The chat that these turns make."""
        system = "\n".join(turn.text for turn in turns if turn.role == SYSTEM)
        earlier = [turn for turn in turns if turn.role != SYSTEM]
        asked = []
        while earlier and earlier[-1].role == USER:
            asked.append(earlier.pop().text)
        return cls(system, tuple(reversed(asked)), tuple(earlier))
