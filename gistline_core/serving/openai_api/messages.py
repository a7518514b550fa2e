"""Finds the text among the messages of a request. A small model reads the text alone, and follows no instructions.

The prompt that the model remembers, or that `data.prompt` gives, says where the text is. Without it the text is the
last user message, unless another message may as well be.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, Field

from gistline_core.errors import InputError
from gistline_core.inference.llm_prompt import LlmPrompt
from gistline_core.inference.manifest import Manifest
from gistline_core.inference.records import Inputs, plain_name
from gistline_core.inference.summarizing import SHORT_SOURCE
from gistline_core.serving.bodies import with_message

MESSAGES_RULE = "a list of system, user and assistant messages that hold only text."

_ASKS = r"""\W*(?:(?:please|now|can\ you|could\ you)\W+)*
    (?:summari[sz]e|translate|tl;?dr|(?:write|give|provide|create|make|produce)\b[^\n]{0,40}\bsummary)\b"""
_INSTRUCTION = re.compile(_ASKS, re.IGNORECASE | re.VERBOSE)
_ONLY_AN_INSTRUCTION = re.compile(_ASKS + r"[^:\n]{0,300}:?", re.IGNORECASE | re.VERBOSE)
_SEARCHED_CHARACTERS = 300  # at either end of a message, beyond the length of the prompt
_VARIABLE_PHRASES = 24  # eight words, each of which is in three phrases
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
_EARLIER_TURNS = "The earlier turns were taken for examples, and only the last user message was read."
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


Messages = Annotated[list[Message], Field(fail_fast=True), with_message(f"Send {MESSAGES_RULE}")]


class Source(NamedTuple):
    """A request's text without its prompt, and what the client should know about how it was found."""

    text: str
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Chat:
    """The texts of a request's messages, by the part that they play. Blank messages are left out."""

    system: str
    earlier: list[str]
    """The turns up to the assistant's last: examples, or the history of a conversation."""
    asked: list[str]
    """The user's messages after those. There is at least one."""

    @classmethod
    def of(cls, messages: Sequence[Message]) -> Self:
        """The chat of these messages. Raises InputError if no user message with a text waits for an answer."""
        system: list[str] = []
        earlier: list[str] = []
        asked: list[str] = []
        for message in messages:
            if message.role == "assistant":
                earlier += [*asked, message.text]
                asked = []
            elif message.text.strip():
                (asked if message.role == "user" else system).append(message.text)
        if not asked:
            raise InputError("The request holds no text to answer. End it with a user message that has the text.")
        return cls("\n".join(system), earlier, asked)


def find_source(messages: Sequence[Message], manifest: Manifest) -> Source:
    """The text that a request asks about. Raises InputError if it has none, or if it is not clear which it is."""
    chat, prompt, inputs = Chat.of(messages), manifest.llm_prompt, manifest.inputs
    if inputs and chat.system and _reads_system_message(inputs):
        text = inputs.source({"system": chat.system, "user": "\n".join(chat.asked)})
        source = _source_by_prompt(Chat("", [], [text]), prompt) if prompt else Source(text)
    elif prompt and prompt.reads_system:
        chat = _without_instructions(chat, prompt.system)
        source = _source_by_prompt(Chat("", [], ["\n".join(filter(None, [chat.system, *chat.asked]))]), prompt)
    else:
        source = _source_by_prompt(chat, prompt) if prompt else _source_without_prompt(chat)
    if not source.text:
        raise InputError("The request holds no text to answer: it has nothing but the prompt.")
    return source


def _reads_system_message(inputs: Inputs) -> bool:
    """Whether a model's sources were made of the system messages of chats, with or without the user's."""
    return {plain_name(column) for column in inputs.columns} in ({"system"}, {"system", "user"})


def _source_by_prompt(chat: Chat, prompt: LlmPrompt) -> Source:
    """The text of a request to a model that knows a prompt."""
    if not (prompt.around("").strip() or prompt.system):  # the prompt is just `{text}`
        return Source(chat.asked[-1])

    chat = _without_instructions(chat, prompt.system)
    if not chat.asked[-1]:
        return Source("")
    warnings = [_OTHER_SYSTEM] if prompt.system and chat.system else []
    if prompt.around("").strip():
        if (text := _text_inside(chat, prompt)) is not None:
            return Source(text, warnings)
        if _has_drifted(chat.asked[-1], prompt):
            raise InputError(_DRIFTED)
        warnings.append(_NO_PROMPT)

    bare = _source_without_prompt(chat)
    return Source(bare.text, [*warnings, *bare.warnings])


def _without_instructions(chat: Chat, instructions: str) -> Chat:
    """The chat without the messages that are among the known instructions, but for a few words such as a date.

    Where those are all of the user's messages, the system message takes their place.
    """
    known = _phrases([instructions])

    def is_known(message: str) -> bool:
        if len(message) > len(instructions) + _SEARCHED_CHARACTERS:
            return False
        phrases = _phrases([message])
        if not phrases:
            return message.strip() in instructions.split("\n\n")
        return len(phrases - known) <= min(_VARIABLE_PHRASES, len(phrases) / 2)

    system = "" if is_known(chat.system) else chat.system
    if asked := [message for message in chat.asked if not is_known(message)]:
        return Chat(system, chat.earlier, asked)
    return Chat("", chat.earlier, [system])


def _text_inside(chat: Chat, prompt: LlmPrompt) -> str | None:
    """The text that the prompt stands around, in one message or across several. None if the prompt is not there."""
    # Where the prompt spans messages, nobody can know which spaces lie between them.
    prompt = LlmPrompt(before=prompt.before.strip(), after=prompt.after.strip())
    if sum(bool(prompt.text_in(message)) for message in chat.asked) > 1:
        raise _unclear("several user messages have the prompt")

    places = [chat.asked[-1]]
    for messages in (chat.asked, [chat.system, *chat.asked]):
        places += ["\n".join(filterfalse(_is_only_an_instruction, messages)), "\n".join(messages)]
    texts = [text for text in map(prompt.text_in, places) if text is not None]
    return next(filter(None, texts), "") if texts else None


def _has_drifted(message: str, prompt: LlmPrompt) -> bool:
    """Whether a message that lacks the prompt has a part of it, or some other instruction."""
    known = _phrases([prompt.before, prompt.after])
    reach = len(prompt.around("")) + _SEARCHED_CHARACTERS
    shared = known & _phrases([message[:reach], message[-reach:]])
    return len(shared) > _DRIFTED_SHARE * len(known) or _has_instruction(message)


def _phrases(texts: Iterable[str]) -> set[tuple[str, ...]]:
    """Every run of three words in the texts, without case or punctuation."""
    phrases: set[tuple[str, ...]] = set()
    for text in texts:
        words = re.findall(r"\w+", text.casefold())
        phrases.update(zip(words, words[1:], words[2:], strict=False))
    return phrases


def _has_instruction(message: str) -> bool:
    """Whether the first or the last line of a message asks, in English, for a summary or a translation."""
    lines = message.strip().splitlines()
    return any(_INSTRUCTION.match(line[:_SEARCHED_CHARACTERS]) for line in (lines[0], lines[-1]))


def _is_only_an_instruction(message: str) -> bool:
    """Whether a message is one such line, with no colon after which a text could follow."""
    return bool(_ONLY_AN_INSTRUCTION.fullmatch(message.strip()))


def _source_without_prompt(chat: Chat) -> Source:
    """The last user message. Raises InputError if another message may be the text."""
    if len(chat.asked) > 1:
        raise _unclear("there are several user messages in a row")
    (text,) = chat.asked
    if (chat.system or chat.earlier) and _is_only_an_instruction(text):
        raise _unclear("the last one is an instruction")
    if len(chat.system) > len(text) and not (chat.earlier or _is_only_an_instruction(chat.system)):
        raise _unclear("the system message is longer than the user's")
    if len(text) < SHORT_SOURCE and any(len(turn) > 2 * len(text) for turn in chat.earlier):
        raise _unclear("the last one is short, and may be about the earlier ones")

    warnings = [_EARLIER_TURNS] if chat.earlier else []
    if _has_instruction(text):
        warnings.append(_HAS_INSTRUCTION)
    return Source(text, warnings)


def _unclear(cause: str) -> InputError:
    """The error for a request in which more than one message may be the text."""
    return InputError(_UNCLEAR.format(cause=cause, advice=_GIVE_THE_PROMPT))
