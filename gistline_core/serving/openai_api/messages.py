"""Finds the text among the messages of a request. A small model reads the text alone, and follows no instructions.

The prompt that the model remembers, or that `data.prompt` gives, says where the text is. Without it the text is the
last user message, unless another message may as well be.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import filterfalse
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field

from gistline_core.errors import InputError
from gistline_core.inference.llm_prompt import LlmPrompt
from gistline_core.inference.manifest import Manifest
from gistline_core.inference.records import Inputs, plain_name
from gistline_core.inference.summarizing import SHORT_SOURCE
from gistline_core.inference.turns import ASSISTANT, SYSTEM, Chat, Turn
from gistline_core.serving.bodies import with_message
from gistline_core.serving.openai_api.instructions import (
    SEARCHED_CHARACTERS,
    has_instruction,
    is_only_an_instruction,
    is_short_request,
    points_elsewhere,
    reads_as_instructions,
)

MESSAGES_RULE = "a list of system, user and assistant messages that hold only text."

_MUCH_LONGER = 3  # times
_DRIFTED_SHARE = 1 / 3  # of the prompt's phrases

_GIVE_THE_PROMPT = "start the server with --set 'data.prompt=…{text}…', which says what stands around the text."
_UNCLEAR = (
    "The server cannot tell which message holds the text, since {cause}. Send the text alone in one user message, or "
    "{advice} The prompt may span the messages. If the last one is the text as it is, the prompt is just {{text}}."
)
_DRIFTED = (
    "The text is inside another prompt than the one that this model knows, so the instructions would be read as a "
    f"part of it. Send the known prompt or the text alone, or {_GIVE_THE_PROMPT}"
)
_NO_PROMPT = "The message does not have the prompt that this model knows, so all of it was read as the text."
_OTHER_SYSTEM = "The system message is not the one that this model knows. The model does not follow instructions."
_EARLIER_TURNS = "The earlier messages were taken for examples, and only the last user message was read."
_LONG_SYSTEM = "The system message is longer than the user's, and was not read. The model does not follow instructions."
_UNREAD = "Another message was not read. If it is a part of the text, send both in one user message."
_PREFILL = "The last message is the assistant's. The model does not continue it, but writes a new answer."
_HAS_INSTRUCTION = f"The text seems to have an instruction, which was read as text. To take it off, {_GIVE_THE_PROMPT}"


class TextPart(BaseModel):
    """One part of a message's content."""

    text: str


class Message(BaseModel):
    """A message that holds only text. `developer` is another name for `system`."""

    role: Literal["system", "developer", "user", "assistant"]
    content: str | Annotated[list[TextPart], Field(fail_fast=True)]

    @property
    def text(self) -> str:
        """The content as one text, with a line break between its parts."""
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part.text for part in self.content)

    @property
    def turn(self) -> Turn:
        """The message as a turn of a chat."""
        return Turn(SYSTEM if self.role == "developer" else self.role, self.text)


Messages = Annotated[list[Message], Field(fail_fast=True), with_message(f"Send {MESSAGES_RULE}")]


class Source(NamedTuple):
    """A request's text without its prompt, and what the client should know about how it was found."""

    text: str
    warnings: Sequence[str] = ()


def find_source(messages: Sequence[Message], manifest: Manifest) -> Source:
    """The text that a request asks about. Raises InputError if it has none, or if it is not clear which it is."""
    turns = [message.turn for message in messages if message.role == ASSISTANT or message.text.strip()]
    prefill = turns.pop().text if turns and turns[-1].role == ASSISTANT else ""
    chat = Chat.of(turns)
    if not chat.asked:
        raise InputError("The request holds no text to answer. End it with a user message that has the text.")
    source = _source_in(chat, manifest.llm_prompt, manifest.inputs)
    if not source.text:
        raise InputError("The request holds no text to answer: it has nothing but the prompt.")
    return Source(source.text, [*source.warnings, _PREFILL]) if prefill.strip() else source


def _source_in(chat: Chat, prompt: LlmPrompt | None, inputs: Inputs | None) -> Source:
    """The text of a chat, read as the model's training data was."""
    if inputs and chat.system and _reads_system_message(inputs):
        text = inputs.source({"system": chat.system, "user": "\n".join(chat.asked)})
        return _source_by_prompt(Chat("", (text,)), prompt) if prompt else Source(text)
    if prompt and prompt.reads_system:
        chat = _without_instructions(chat, prompt)
        return _source_by_prompt(Chat("", ("\n".join(filter(None, [chat.system, *chat.asked])),)), prompt)
    return _source_by_prompt(chat, prompt) if prompt else _source_without_prompt(chat)


def _reads_system_message(inputs: Inputs) -> bool:
    """Whether a model's sources were made of the system messages of chats, with or without the user's."""
    return {plain_name(column) for column in inputs.columns} in ({"system"}, {"system", "user"})


def _source_by_prompt(chat: Chat, prompt: LlmPrompt) -> Source:
    """The text of a request to a model that knows a prompt."""
    if prompt.is_empty:  # the prompt is just `{text}`
        return Source(chat.asked[-1])

    chat = _without_instructions(chat, prompt)
    if not chat.asked[-1]:
        return Source("")
    warnings = [_OTHER_SYSTEM] if prompt.system and chat.system else []
    if prompt.surrounds_text:
        if source := _source_inside(chat, prompt):
            return source
        if _has_drifted(chat.asked[-1], prompt):
            raise InputError(_DRIFTED)
        warnings.append(_NO_PROMPT)

    bare = _source_without_prompt(chat)
    return Source(bare.text, [*warnings, *bare.warnings])


def _without_instructions(chat: Chat, prompt: LlmPrompt) -> Chat:
    """The chat without the messages that the prompt has beside the text's own.

    Where the user's messages are all of those, the system message takes their place.
    """
    as_sent = LlmPrompt(system=chat.system)

    def is_known(message: str) -> bool:
        """Whether a user's message is instructions. A text may resemble an example in the system message."""
        return prompt.has_message(message) and not (prompt.text_in(message) or as_sent.has_message(message))

    system = "" if prompt.has_message(chat.system) else chat.system
    if asked := tuple(filterfalse(is_known, chat.asked)):
        return Chat(system, asked, chat.earlier)
    if system and not prompt.has_only("\n\n".join(chat.asked)):
        return chat
    return Chat("", (system,), chat.earlier)


def _source_inside(chat: Chat, prompt: LlmPrompt) -> Source | None:
    """The text that the prompt stands around, in one message or across several. None if the prompt is not there."""
    # Where the prompt spans messages, nobody can know which spaces lie between them.
    around = LlmPrompt(before=prompt.before.strip(), after=prompt.after.strip())
    if sum(bool(around.text_in(message)) for message in chat.asked) > 1:
        raise _unclear("several user messages have the prompt")

    places = [chat.asked[-1]]
    for messages in (chat.asked, [chat.system, *chat.asked]):
        places += ["\n".join(filterfalse(is_only_an_instruction, messages)), "\n".join(messages)]
    found = [(text, place) for place in places if (text := around.text_in(place)) is not None]
    if not found:
        return None

    text, place = next((pair for pair in found if pair[0]), found[0])
    unread = [message for message in (chat.system, *chat.asked) if message not in place]
    others = list(filterfalse(reads_as_instructions, unread))
    has_longer = any(len(message) > _MUCH_LONGER * len(text) for message in others if message in chat.asked)
    if text and (has_longer or (unread and points_elsewhere(text))):
        raise _unclear("the prompt holds only a few words")
    if prompt.system and chat.system:
        return Source(text, [_OTHER_SYSTEM])
    return Source(text, [_UNREAD] if others else [])


def _has_drifted(message: str, prompt: LlmPrompt) -> bool:
    """Whether a message that lacks the prompt has a part of it, or some other instruction."""
    known = _phrases([prompt.before, prompt.after])
    reach = len(prompt.around("")) + SEARCHED_CHARACTERS
    shared = known & _phrases([message[:reach], message[-reach:]])
    return len(shared) > _DRIFTED_SHARE * len(known) or has_instruction(message)


def _phrases(texts: Iterable[str]) -> set[tuple[str, ...]]:
    """Every run of three words in the texts, without case or punctuation."""
    phrases: set[tuple[str, ...]] = set()
    for text in texts:
        words = re.findall(r"\w+", text.casefold())
        phrases.update(zip(words, words[1:], words[2:], strict=False))
    return phrases


def _source_without_prompt(chat: Chat) -> Source:
    """The last user message. Raises InputError if another message may be the text."""
    if len(chat.asked) > 1:
        raise _unclear("there are several user messages in a row")
    (text,) = chat.asked
    system_may_be_text = bool(chat.system) and not reads_as_instructions(chat.system)
    if (chat.system or chat.earlier) and (is_only_an_instruction(text) or points_elsewhere(text)):
        raise _unclear("the last one is an instruction")
    if system_may_be_text and is_short_request(text):
        raise _unclear("the last one is an instruction")
    if system_may_be_text and len(chat.system) > _MUCH_LONGER * len(text):
        raise _unclear("the system message is much longer than the user's")
    if len(text) < SHORT_SOURCE and any(len(turn.text) > 2 * len(text) for turn in chat.earlier):
        raise _unclear("the last one is short, and may be about the earlier ones")

    warnings = [_EARLIER_TURNS] if chat.earlier else []
    if len(chat.system) > len(text) and not (chat.earlier or is_only_an_instruction(chat.system)):
        warnings.append(_LONG_SYSTEM)
    elif system_may_be_text:
        warnings.append(_UNREAD)
    if has_instruction(text):
        warnings.append(_HAS_INSTRUCTION)
    return Source(text, warnings)


def _unclear(cause: str) -> InputError:
    """The error for a request in which more than one message may be the text."""
    return InputError(_UNCLEAR.format(cause=cause, advice=_GIVE_THE_PROMPT))
