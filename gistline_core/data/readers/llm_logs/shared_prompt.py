"""Finds the prompt that messages have around their texts."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypeVar

import xxhash

from gistline_core.data.readers.llm_logs.prompt_boundaries import PROMPT_WORDS, Shared, closing_of, opening_of
from gistline_core.inference.llm_prompt import HIDDEN, TASK_WORDS, LlmPrompt, compared_as, tokens

SAMPLE_SIZE = 400
SHARES = (1.0, 0.9, 0.5)
"""The shares of the messages that a prompt is looked for in. A smaller one counts if it finds more instructions."""
EDGE_CHARACTERS = 200
RECURRING_SHARE = 0.1
"""A first sentence that this share of the texts have was written by an application."""

_FIRST_SENTENCE = re.compile(r"[^\n:.?!：。]{0,200}")
_QUOTES = {('"', '"'), ("'", "'"), ("“", "”"), ("«", "»"), ("「", "」")}

Item = TypeVar("Item")


def sample_of(items: Iterable[Item]) -> list[Item]:
    """Up to `SAMPLE_SIZE` distinct items, chosen by their hashes so that their order does not matter."""
    sample: dict[int, Item] = {}
    for item in items:
        sample[xxhash.xxh3_64_intdigest(ascii(item).encode())] = item
        if len(sample) > 2 * SAMPLE_SIZE:
            sample = {key: sample[key] for key in sorted(sample)[:SAMPLE_SIZE]}
    return [sample[key] for key in sorted(sample)[:SAMPLE_SIZE]]


def shared_prompt(messages: Iterable[str]) -> LlmPrompt:
    """The prompt that most of the messages have. It is empty where they have none."""
    distinct = list(dict.fromkeys(message.replace("\r\n", "\n").strip() for message in messages))
    before = _prompt_part(distinct, opening_of, backwards=False)
    after = _prompt_part(_texts_in(distinct, LlmPrompt(before=before)), closing_of, backwards=True)

    ends = {(text[0], text[-1]) for text in _texts_in(distinct, LlmPrompt(before=before, after=after))}
    if (before or after) and len(ends) == 1 and ends <= _QUOTES:
        [(left, right)] = ends
        before, after = before + left, right + after
    return LlmPrompt(before=before, after=after)


def have_instructions(texts: list[str]) -> bool:
    """Whether most texts have words of a prompt at either end, or many start with the same request for a summary."""
    edges = (text[:EDGE_CHARACTERS] + "\n" + text[-EDGE_CHARACTERS:] for text in texts)
    if 2 * sum(bool(PROMPT_WORDS.search(edge)) for edge in edges) > len(texts):
        return True
    starts = Counter(match[0] for text in texts if (match := _FIRST_SENTENCE.match(text)))
    recurring = (start for start, count in starts.items() if count >= max(2, RECURRING_SHARE * len(texts)))
    return any(map(TASK_WORDS.search, recurring))


def _texts_in(messages: list[str], prompt: LlmPrompt) -> list[str]:
    """The text of each message that has the prompt, unless it is empty."""
    texts = map(prompt.text_in, messages) if prompt.surrounds_text else messages
    return [text for text in texts if text]


def _prompt_part(messages: list[str], cut: Callable[[Shared], str], backwards: bool) -> str:
    """The part of the prompt at one end of the messages."""
    part = ""
    for share in SHARES:
        needed = max(2, int(share * len(messages)), len(messages) // 2 + 1)
        wider = cut(_shared(messages, needed, backwards))
        has_more_instructions = len(PROMPT_WORDS.findall(wider)) > len(PROMPT_WORDS.findall(part))
        if has_more_instructions or (not part and share > SHARES[-1]):
            part = wider
    return part


def _shared(messages: list[str], needed: int, backwards: bool) -> Shared:
    """The longest start or end that at least `needed` of the messages have, with the spacing next to it."""
    readers = [(message, tokens(message, backwards)) for message in messages]
    differs: list[bool] = []  # for each shared token, whether it is a number or date that differs
    while len(readers) >= needed:
        found = [next(reader, ("", 0))[0] for _, reader in readers]
        [(usual, count)] = Counter(map(compared_as, found)).most_common(1)
        if not usual or count < needed:
            break
        kept = [index for index, token in enumerate(found) if compared_as(token) == usual]
        readers = [readers[index] for index in kept]
        differs.append(len({found[index] for index in kept}) > 1)
    text = _end_of(readers[0][0], differs, backwards) if differs else ""
    return Shared(text, is_in_all=needed == len(messages))


def _end_of(message: str, hidden: list[bool], backwards: bool) -> str:
    """The first or last tokens of a message and the spacing beyond them. `hidden` says of each whether to hide it."""
    step = -1 if backwards else 1
    inwards = message[::step]
    text, position = "", 0
    for is_hidden, (token, end) in zip(hidden, tokens(message, backwards), strict=False):
        text += inwards[position : end - len(token)] + HIDDEN if is_hidden else inwards[position:end]
        position = end
    rest = inwards[position:]
    return (text + rest.removesuffix(rest.lstrip()))[::step]
