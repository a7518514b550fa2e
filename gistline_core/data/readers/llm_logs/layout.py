"""Which of a request's messages hold its text, and which are instructions that all requests have."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

from gistline_core.data.readers.chats import SYSTEM, USER, Turn
from gistline_core.data.readers.llm_logs.shared_prompt import shared_prompt
from gistline_core.inference.llm_prompt import LlmPrompt, compared_as, tokens

ANOTHER_PROMPT = "request with another prompt"
FIXED_SHARE = 0.8
"""A message that this share of the requests have word for word has no variable but numbers and dates."""
KNOWN_SHARE = 0.1
"""A given prompt picks its requests out of a log if this share of them has it."""
COMPARED_CHARACTERS = 2000
VARIABLE_WORDS = 8
"""The most words by which a message of instructions may differ from the others, such as by a customer's name."""


class Request(NamedTuple):
    """A request's turns, sorted by what they are for."""

    messages: tuple[str, ...]
    """The system's message, which may be empty, and the user's messages since the last answer."""
    earlier_turns: tuple[Turn, ...]
    """Examples, or a conversation."""

    @classmethod
    def of(cls, turns: Sequence[Turn]) -> Self:
        """The request that these turns make."""
        system = "\n".join(turn.text for turn in turns if turn.role == SYSTEM)
        earlier = [turn for turn in turns if turn.role != SYSTEM]
        asked: list[str] = []
        while earlier and earlier[-1].role == USER:
            asked.insert(0, earlier.pop().text)
        return cls((system, *(asked or [""])), tuple(earlier))


@dataclass(frozen=True)
class _Instructions:
    """A message that is the same in most requests, but for its variables."""

    example: str
    usual_words: frozenset[str] | None = None
    """The words that most requests have there. None if the message is fixed."""

    @classmethod
    def shared_by(cls, messages: list[str]) -> Self | None:
        """The instructions in these messages, or None if the messages differ as texts do."""
        wordings = list(map(_wording, messages))
        [(usual, count)] = Counter(wordings).most_common(1)
        example = messages[wordings.index(usual)]
        if count >= FIXED_SHARE * len(messages):
            return cls(example)
        counts = Counter(word for wording in wordings for word in set(wording))
        instructions = cls(example, frozenset(word for word in counts if 2 * counts[word] > len(messages)))
        return instructions if 2 * sum(map(instructions.fit, messages)) > len(messages) else None

    def fit(self, message: str) -> bool:
        """Whether the message is these instructions."""
        if self.usual_words is None:
            return _wording(message) == _wording(self.example)
        words = set(_wording(message))
        return len(words - self.usual_words) <= min(VARIABLE_WORDS, len(words) / 2)


@dataclass(frozen=True)
class Layout:
    """How most requests of a log are built."""

    prompt: LlmPrompt
    instructions: dict[int, _Instructions]
    """By their place among a request's messages."""
    message_count: int | None
    """None where requests have any number of messages from the user."""
    examples: tuple[Turn, ...]

    @classmethod
    def of(cls, sample: list[Request], known: LlmPrompt | None) -> Self:
        """The layout of these requests. Their prompt is the `known` one if enough have it, or if that is empty."""
        with_known = [request for request in sample if known and any(map(known.text_in, request.messages))]
        if len(with_known) >= KNOWN_SHARE * len(sample):
            sample = with_known

        [(examples, count)] = Counter(request.earlier_turns for request in sample).most_common(1)
        examples = examples if 2 * count > len(sample) else ()
        sample = [request for request in sample if request.earlier_turns in (examples, ())] or sample

        [(message_count, count)] = Counter(len(request.messages) for request in sample).most_common(1)
        usual_count = message_count if count >= FIXED_SHARE * len(sample) else None
        rows = [messages for request in sample if (messages := _messages(request, usual_count))]
        places = [list(messages) for messages in zip(*rows, strict=True)]

        text_place = max(range(len(places)), key=lambda place: (*_likeness_to_texts(places[place], known), place))
        shared = {place: _Instructions.shared_by(places[place]) for place in range(len(places)) if place != text_place}
        instructions = {place: found for place, found in shared.items() if found}

        text_messages = [_text_message(row, instructions) for row in rows]
        is_known = known and (not known.surrounds_text or _most_have(known, text_messages))
        prompt = known if known and is_known else shared_prompt(text_messages)
        system = "\n\n".join(found.example for found in instructions.values() if found.example.strip())
        reads_system = 0 not in instructions and len(places) - len(instructions) > 1
        prompt = prompt.model_copy(update={"system": system, "reads_system": reads_system})
        return cls(prompt, instructions, usual_count, examples)

    def is_conversation(self, request: Request) -> bool:
        """Whether the request has earlier turns of its own."""
        return request.earlier_turns not in (self.examples, ())

    def text_of(self, request: Request) -> tuple[str, bool]:
        """The request's text, and whether the request has the usual prompt."""
        messages = _messages(request, self.message_count)
        if not messages:
            return self.prompt.taken_off("\n".join(request.messages[1:])), False
        message = _text_message(messages, self.instructions)
        text = self.prompt.text_in(message) if self.prompt.surrounds_text else message
        has_instructions = all(usual.fit(messages[place]) for place, usual in self.instructions.items())
        return (message, False) if text is None else (text, has_instructions)


def _messages(request: Request, count: int | None) -> tuple[str, ...]:
    """The request's messages, or none if it has another number. Without a number, the user's are joined."""
    if count is None:
        return request.messages[0], "\n".join(request.messages[1:])
    return request.messages if len(request.messages) == count else ()


def _text_message(messages: Sequence[str], instructions: dict[int, _Instructions]) -> str:
    """The messages that are no instructions, a line each."""
    return "\n".join(message for place, message in enumerate(messages) if message and place not in instructions)


def _likeness_to_texts(messages: list[str], known: LlmPrompt | None) -> tuple[bool, int, int]:
    """A key that is highest for the messages with the texts: they have the known prompt, and differ the most."""
    has_prompt = bool(known and _most_have(known, messages))
    # Texts may differ in their numbers alone, and a few stray instructions in their words.
    wordings = len({_wording(message[:COMPARED_CHARACTERS]) for message in messages})
    return has_prompt, wordings if 2 * wordings > len(messages) else 0, len(set(messages))


def _most_have(prompt: LlmPrompt, messages: list[str]) -> bool:
    return 2 * sum(prompt.text_in(message) is not None for message in messages) >= len(messages)


@lru_cache(maxsize=8)
def _wording(message: str) -> tuple[str, ...]:
    """The message's words and marks, with all numbers and dates alike."""
    return tuple(compared_as(token) for token, _ in tokens(message))
