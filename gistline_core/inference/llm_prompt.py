"""The prompt that an application wrote around each text for its LLM. A small model reads the text alone."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Set
from functools import lru_cache
from itertools import accumulate
from operator import or_
from typing import Self

from pydantic import BaseModel, ConfigDict

PLACEHOLDER = "{text}"
HIDDEN = "█"
"""Stands in a stored prompt for a word that was masked or that differs between requests, and matches any word."""
VARIABLE = "0"
"""What all numbers, months and weekdays are compared as, since an application fills in dates and limits."""
VARIABLE_WORDS = 8
"""The most words by which a message of instructions may differ between requests, such as by a customer's name."""
TASK_WORDS = re.compile(
    r"""summari[sz]|(?-i:summary|summaries)|tl;?dr|translat|condense|shorten|\brecap|\bgist\b|key\ points
    |\brésum|\bresum[aei]|zusammenfass|\bfassen?\b|riassum|samenvat|要約|总结|總結|摘要|요약""",
    re.IGNORECASE | re.VERBOSE,
)
"""Words that ask for a summary or a translation."""

# A word, a number or date, or any other character. Scripts without spaces thus go by character.
_TOKEN = re.compile(r"(?:[0-9A-Za-z\u00c0-\u052f]|(?<=\d)[.,:/-](?=\d))+|\S")
_VARIABLE = re.compile(
    r"\D*\d.*|one|two|three|four|five|six|seven|eight|nine|ten|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day"
    r"|January|February|March|April|May|June|July|August|September|October|November|December"
)
_VARIABLE_CHARACTERS = 300


class LlmPrompt(BaseModel):
    """What stands before and after the text in its message, and the message of instructions beside that."""

    model_config = ConfigDict(frozen=True)

    before: str = ""
    after: str = ""
    system: str = ""
    """The messages that all requests have beside the text's own, with a blank line between them."""
    reads_system: bool = False
    """Whether the system's message differs between requests as the user's does, and so is the text's first part."""

    @classmethod
    def from_template(cls, template: str) -> Self:
        """The prompt that a template with `{text}` describes."""
        before, _, after = template.partition(PLACEHOLDER)
        return cls(before=before, after=after)

    @property
    def surrounds_text(self) -> bool:
        """Whether anything stands before or after the text."""
        return bool(self.before.strip() or self.after.strip())

    @property
    def is_empty(self) -> bool:
        """Whether it has no words, neither around the text nor in a message of their own."""
        return not (self.surrounds_text or self.system)

    @property
    def parts(self) -> dict[str, str]:
        """Its three texts, by their names."""
        return {"before": self.before, "after": self.after, "system": self.system}

    def around(self, text: str) -> str:
        """The message that asks about this text."""
        return self.before + text + self.after

    def text_in(self, message: str) -> str | None:
        """The text that the prompt stands around in a message, or None if the message does not have this prompt.

        The message may differ from the prompt in its spacing, its numbers and its dates.
        """
        if not self.surrounds_text:
            return None
        start = _matched_length(self.before, message)
        if start is None:
            return None
        length_after = _matched_length(self.after, message[start:], backwards=True)
        return None if length_after is None else message[start : len(message) - length_after].strip()

    def taken_off(self, message: str) -> str:
        """The message without the prompt. One that does not have it is returned as it is."""
        text = self.text_in(message)
        return message if text is None else text

    def has_message(self, message: str) -> bool:
        """Whether a whole message is one of those beside the text's own, but for a few words such as a name."""
        if len(message) > len(self.system) + _VARIABLE_CHARACTERS:
            return False
        words = set(wording(message))
        return any(
            is_variant(words, known - {HIDDEN}, share=1 / 2 if HIDDEN in known else 1 / 4)
            for known in _words_of_messages(self.system)
        )

    def has_only(self, message: str) -> bool:
        """Whether a message is all of those beside the text's own, and not just one of their paragraphs."""
        return is_variant(set(wording(message)), set(wording(self.system)) - {HIDDEN})

    def masked(self, mask: Callable[[str], str]) -> Self:
        """The prompt without the words that a masking function removes. It still matches unmasked messages."""
        return self.model_copy(update={name: _hiding_masked(text, mask(text)) for name, text in self.parts.items()})


def tokens(text: str, backwards: bool = False) -> Iterator[tuple[str, int]]:
    """Each word or mark from one end of a text, with the number of characters from that end up to and including it."""
    for match in _TOKEN.finditer(text[::-1] if backwards else text):
        yield (match[0][::-1] if backwards else match[0]), match.end()


def compared_as(token: str) -> str:
    """The token, or `VARIABLE` for a number or a part of a date."""
    return VARIABLE if _VARIABLE.fullmatch(token) else token


@lru_cache(maxsize=8)  # Most requests of a log repeat their instructions.
def wording(message: str) -> tuple[str, ...]:
    """The message's words and marks, with all numbers and dates alike."""
    return tuple(map(compared_as, _TOKEN.findall(message)))


def is_variant(words: Set[str], usual: Set[str], share: float = 1 / 2) -> bool:
    """Whether a message's words are the usual ones, but for a few that make up no more than this share of them."""
    return max(len(words - usual), len(usual - words)) <= min(VARIABLE_WORDS, share * len(words))


def with_hidden(text: str, words: Collection[str]) -> str:
    """The text with `HIDDEN` for each of these words and marks."""
    return _TOKEN.sub(lambda token: HIDDEN if token[0] in words else token[0], text)


@lru_cache(maxsize=4)
def _words_of_messages(system: str) -> list[frozenset[str]]:
    """The words of each message that may be in a prompt's `system`: of one paragraph, or of the first or last few."""
    paragraphs = [frozenset(wording(paragraph)) for paragraph in system.split("\n\n")]
    return [*paragraphs, *accumulate(paragraphs, or_), *accumulate(paragraphs[::-1], or_)]


def _matched_length(part: str, message: str, backwards: bool = False) -> int | None:
    """The number of characters that a part of a prompt takes at one end of a message. None if it is not there."""
    found = tokens(message, backwards)
    length = 0
    for expected, _ in tokens(part, backwards):
        token, length = next(found, ("", 0))
        if not token or (expected not in (token, HIDDEN) and compared_as(expected) != compared_as(token)):
            return None
    return length


def _hiding_masked(text: str, masked: str) -> str:
    """The text with `HIDDEN` for each word that its masked form has fewer times."""
    removed = Counter(map(str.casefold, _TOKEN.findall(text))) - Counter(map(str.casefold, _TOKEN.findall(masked)))
    words = (word for word in _TOKEN.findall(text) if word[0].isalnum())
    return with_hidden(text, {word for word in words if word.casefold() in removed})
