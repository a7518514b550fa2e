"""The prompt that an application wrote around each text for its LLM. A small model reads the text alone."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Self

from pydantic import BaseModel, ConfigDict

PLACEHOLDER = "{text}"
HIDDEN = "█"
"""Stands in a stored prompt for a word that was masked, and matches any word."""
VARIABLE = "0"
"""What all numbers, months and weekdays are compared as, since an application fills in dates and limits."""

# A word, a number or date, or any other character. Scripts without spaces thus go by character.
_TOKEN = re.compile(r"(?:[0-9A-Za-z\u00c0-\u052f]|(?<=\d)[.,:/-](?=\d))+|\S")
_VARIABLE = re.compile(
    r"\D*\d.*|one|two|three|four|five|six|seven|eight|nine|ten|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day"
    r"|January|February|March|April|May|June|July|August|September|October|November|December"
)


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
        """Whether a whole message is one of those beside the text's own, but for its spacing, numbers and dates."""
        paragraphs = self.system.split("\n\n")
        runs = (run for count in range(len(paragraphs)) for run in (paragraphs[:count], paragraphs[count:]) if run)
        return any(_matched_length(" ".join(run), message) == len(message.rstrip()) for run in runs)

    def masked(self, mask: Callable[[str], str]) -> Self:
        """The prompt without the words that a masking function removes. It still matches unmasked messages."""
        return self.model_copy(update={name: _with_hidden_words(text, mask(text)) for name, text in self.parts.items()})


def tokens(text: str, backwards: bool = False) -> Iterator[tuple[str, int]]:
    """Each word or mark from one end of a text, with the number of characters from that end up to and including it."""
    for match in _TOKEN.finditer(text[::-1] if backwards else text):
        yield (match[0][::-1] if backwards else match[0]), match.end()


def compared_as(token: str) -> str:
    """The token, or `VARIABLE` for a number or a part of a date."""
    return VARIABLE if _VARIABLE.fullmatch(token) else token


def _matched_length(part: str, message: str, backwards: bool = False) -> int | None:
    """The number of characters that a part of a prompt takes at one end of a message. None if it is not there."""
    found = tokens(message, backwards)
    length = 0
    for expected, _ in tokens(part, backwards):
        token, length = next(found, ("", 0))
        if not token or (expected not in (token, HIDDEN) and compared_as(expected) != compared_as(token)):
            return None
    return length


def _with_hidden_words(text: str, masked: str) -> str:
    """The text with `HIDDEN` for each word that its masked form has fewer times."""
    removed = Counter(map(str.casefold, _TOKEN.findall(text))) - Counter(map(str.casefold, _TOKEN.findall(masked)))
    return _TOKEN.sub(lambda word: HIDDEN if word[0][0].isalnum() and word[0].casefold() in removed else word[0], text)
