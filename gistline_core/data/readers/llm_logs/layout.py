"""Which of a request's messages hold its text, and which are instructions that all requests have."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from gistline_core.data.readers.llm_logs.shared_prompt import shared_prompt
from gistline_core.inference.llm_prompt import TASK_WORDS, LlmPrompt, is_variant, tokens, with_hidden, wording
from gistline_core.inference.turns import Chat, Turn

ANOTHER_PROMPT = "request with another prompt"
FIXED_COUNT_SHARE = 0.8
"""Where this share of the requests have the same number of messages, the others have another prompt."""
FEW_WORDINGS, USUAL_WORDING_SHARE = 3, 0.6
"""A variable takes many values. So where a message has few wordings and one is usual, the others are other prompts."""
KNOWN_SHARE = 0.1
"""A given prompt picks its requests out of a log if this share of them has it."""
COMPARED_CHARACTERS = 2000


@dataclass(frozen=True)
class _Instructions:
    """A message that is the same in most requests, but for its variables."""

    usual_words: frozenset[str]
    task: frozenset[str]
    """The words with which it asks for a summary or a translation. No variable changes those."""
    fixed_wording: tuple[str, ...] | None = None
    """None if it has variables other than numbers and dates."""

    @classmethod
    def shared_by(cls, messages: list[str]) -> Self | None:
        """The instructions in these messages, or None if the messages differ as texts do."""
        counts = Counter(word for message in messages for word in set(wording(message)))
        [(task, _)] = Counter(map(_task_of, messages)).most_common(1)
        instructions = cls(frozenset(word for word, count in counts.items() if 2 * count > len(messages)), task)

        variants = Counter(wording(message) for message in messages if instructions.fit(message))
        if 2 * variants.total() <= len(messages):
            return None
        [(usual, count)] = variants.most_common(1)
        is_fixed = len(variants) <= FEW_WORDINGS and count >= USUAL_WORDING_SHARE * variants.total()
        return replace(instructions, fixed_wording=usual) if is_fixed else instructions

    def fit(self, message: str) -> bool:
        """Whether the message is these instructions."""
        if self.fixed_wording is not None:
            return wording(message) == self.fixed_wording
        return is_variant(set(wording(message)), self.usual_words) and _task_of(message) == self.task

    def text_among(self, messages: list[str]) -> str:
        """The text of the messages that fit, with every word hidden that any of them lacks."""
        words = {message: {token for token, _ in tokens(message)} for message in messages if self.fit(message)}
        shortest = min(words, key=len)
        return with_hidden(shortest, words[shortest] - set.intersection(*words.values()))


@dataclass(frozen=True)
class RequestLayout:
    """How most requests of a log are built."""

    prompt: LlmPrompt
    instructions: dict[int, _Instructions]
    """By their place among a request's messages."""
    message_count: int | None
    """None where requests have any number of messages from the user."""
    examples: tuple[Turn, ...]

    @classmethod
    def of(cls, sample: list[Chat], known: LlmPrompt | None) -> Self:
        """The layout of these requests. Their prompt is the `known` one if enough have it, or if that is empty."""
        with_known = [request for request in sample if known and any(map(known.text_in, _all_messages(request)))]
        if len(with_known) >= KNOWN_SHARE * len(sample):
            sample = with_known

        [(examples, count)] = Counter(request.earlier for request in sample).most_common(1)
        examples = examples if 2 * count > len(sample) else ()
        sample = [request for request in sample if request.earlier in (examples, ())] or sample

        [(message_count, count)] = Counter(len(_all_messages(request)) for request in sample).most_common(1)
        usual_count = message_count if count >= FIXED_COUNT_SHARE * len(sample) else None
        rows = [messages for request in sample if (messages := _messages(request, usual_count))]
        places = [list(messages) for messages in zip(*rows, strict=True)]

        text_place = max(range(len(places)), key=lambda place: (*_likeness_to_texts(places[place], known), place))
        shared = {place: _Instructions.shared_by(places[place]) for place in range(len(places)) if place != text_place}
        instructions = {place: found for place, found in shared.items() if found}

        text_messages = [_text_message(row, instructions) for row in rows]
        is_known = known and (not known.surrounds_text or _most_have(known, text_messages))
        prompt = known if known and is_known else shared_prompt(text_messages)
        beside_text = (found.text_among(places[place]) for place, found in instructions.items())
        system = "\n\n".join(filter(str.strip, beside_text))
        reads_system = 0 not in instructions and len(places) - len(instructions) > 1
        prompt = prompt.model_copy(update={"system": system, "reads_system": reads_system})
        return cls(prompt, instructions, usual_count, examples)

    def is_conversation(self, request: Chat) -> bool:
        """Whether the request has earlier turns of its own."""
        return request.earlier not in (self.examples, ())

    def text_of(self, request: Chat) -> tuple[str, bool]:
        """The request's text, and whether the request has the usual prompt."""
        messages = _messages(request, self.message_count)
        if not messages:
            return self.prompt.taken_off("\n".join(request.asked)), False
        message = _text_message(messages, self.instructions)
        text = self.prompt.text_in(message) if self.prompt.surrounds_text else message
        has_instructions = all(usual.fit(messages[place]) for place, usual in self.instructions.items())
        return (message, False) if text is None else (text, has_instructions)


def _all_messages(request: Chat) -> tuple[str, ...]:
    """The system's message and the user's since the last answer. Either may be one empty text."""
    return request.system, *(request.asked or ("",))


def _messages(request: Chat, count: int | None) -> tuple[str, ...]:
    """The request's messages, or none if it has another number. Without a number, the user's are joined."""
    if count is None:
        return request.system, "\n".join(request.asked)
    messages = _all_messages(request)
    return messages if len(messages) == count else ()


def _text_message(messages: Sequence[str], instructions: dict[int, _Instructions]) -> str:
    """The messages that are no instructions, a line each."""
    return "\n".join(message for place, message in enumerate(messages) if message and place not in instructions)


def _likeness_to_texts(messages: list[str], known: LlmPrompt | None) -> tuple[bool, int, int]:
    """A key that is highest for the messages with the texts: they have the known prompt, and differ the most."""
    has_prompt = bool(known and _most_have(known, messages))
    # Texts may differ in their numbers alone, and a few stray instructions in their words.
    wordings = len({wording(message[:COMPARED_CHARACTERS]) for message in messages})
    return has_prompt, wordings if 2 * wordings > len(messages) else 0, len(set(messages))


def _most_have(prompt: LlmPrompt, messages: list[str]) -> bool:
    return 2 * sum(prompt.text_in(message) is not None for message in messages) >= len(messages)


def _task_of(message: str) -> frozenset[str]:
    return frozenset(map(str.casefold, TASK_WORDS.findall(message)))
