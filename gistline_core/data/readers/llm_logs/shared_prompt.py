"""Finds the prompt that messages have around their texts.

What messages share at their ends is a prompt only up to a point where a text can begin or end, since texts also share
words of their own, such as `Doctor: `. In doubt, words stay with the text, where they do the least harm.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

import xxhash

from gistline_core.inference.llm_prompt import LlmPrompt, compared_as, tokens

SAMPLE_SIZE = 400
SHARES = (1.0, 0.9, 0.5)
"""The shares of the messages that a prompt is looked for in. A smaller one counts if it finds more instructions."""
SENTENCE_WORDS = 4
EDGE_CHARACTERS = 200

_INSTRUCTION = re.compile(
    r"""summari[sz]|(?-i:summary|summaries)|tl;?dr|translat|condense|shorten|\brecap|\bgist\b|\bconcise|\bbrief(?:ly)?\b
    |key\ points|bullet|\d\ words|\bsentences?\b|\bthe\ following\b|\b(?:below|above)[.:,]|\btoday(?:\ is|'s\ date)
    |current\ (?:date|time)|\brésum|\bresum[aei]|zusammenfass|\bfassen?\b|riassum|samenvat|要約|总结|總結|摘要|요약""",
    re.IGNORECASE | re.VERBOSE,
)
_NAMES_THE_TEXT = re.compile(
    r"""[#*=\[\s]*(?:[\w'’]+\ ){0,3}
    (?:te[xk]s?t[eo]?|input|content|document|article|passage|source|transcript|conversation|dialog(?:ue)?|chat|call
      |notes?|ticket|e-?mail|message|thread|report|review|record|log)
    (?:\ to\ \w+)?(?:[*\ ]*[:：][*\s]*|[\]#*=\ ]*\n\s*)""",
    re.IGNORECASE | re.VERBOSE,
)
_LABEL = re.compile(r"[\w.'’#-]+(?: [\w.'’#-]+){0,2} ?[:：]\s*")
_LAST_LABEL = re.compile(r"[:：][*\s]*\Z|\A[#*\s]*summary[*\s]*\Z", re.IGNORECASE)
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)]) ")
_TAG = r"</?(?!(?:html|head|body|div|span|p|br|b|i|ul|li|h\d)\b)[\w|-]+(?: [^<>\n]*)?>"
_DELIMITER = rf"""```(?:\w+(?=\n))?|\"\"\"|'''|<<<|>>>|~~~+|(?:---+|===+|\#\#\#+)(?=\s*(?:\n|\Z))|{_TAG}|\[/?INST\]"""
_PIECE = re.compile(rf".*?(?:(?P<delimiter>{_DELIMITER})|\n|(?<!\d)[:.?!]\**(?=\s)|\d[:?!](?=\s)|[：。])\s*")
_BREAK = re.compile(rf"\s*(?P<delimiter>{_DELIMITER})|\s*\n\s*|(?<=[.?!。])\s*")
_QUOTES = {('"', '"'), ("'", "'"), ("“", "”"), ("«", "»"), ("「", "」")}

Item = TypeVar("Item")


class _Shared(NamedTuple):
    """What messages have in common at one end."""

    text: str
    variables: list[int]
    """How far from that end each number or date lies that differs between the messages."""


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
    before = _prompt_part(distinct, _opening, backwards=False)
    opening = LlmPrompt(before=before)
    texts = [text for message in distinct if (text := opening.text_in(message) if before else message)]
    after = _prompt_part(texts, _closing, backwards=True)

    ends = {(text[0], text.removesuffix(after)[-1:]) for text in texts if text.endswith(after)}
    if (before or after) and len(ends) == 1 and ends <= _QUOTES:
        [(left, right)] = ends
        before, after = before + left, right + after
    return LlmPrompt(before=before, after=after)


def has_instructions(message: str) -> bool:
    """Whether a message starts or ends with words that ask for a summary or a translation."""
    return bool(_INSTRUCTION.search(message[:EDGE_CHARACTERS]) or _INSTRUCTION.search(message[-EDGE_CHARACTERS:]))


def _prompt_part(messages: list[str], cut: Callable[[_Shared], str], backwards: bool) -> str:
    """The part of the prompt at one end of the messages."""
    part = ""
    for share in SHARES:
        needed = max(2, int(share * len(messages)), len(messages) // 2 + 1)
        wider = cut(_shared(messages, needed, backwards))
        has_more_instructions = len(_INSTRUCTION.findall(wider)) > len(_INSTRUCTION.findall(part))
        if has_more_instructions or (not part and share > SHARES[-1]):
            part = wider
    return part


def _shared(messages: list[str], needed: int, backwards: bool) -> _Shared:
    """The longest start or end that at least `needed` of the messages have, with the spacing next to it."""
    readers = [(message, tokens(message, backwards)) for message in messages]
    example, length, variables = "", 0, []
    while len(readers) >= needed:
        found = [next(reader, ("", 0)) for _, reader in readers]
        [(usual, count)] = Counter(compared_as(token) for token, _ in found).most_common(1)
        if not usual or count < needed:
            break
        kept = [index for index, (token, _) in enumerate(found) if compared_as(token) == usual]
        readers = [readers[index] for index in kept]
        example, length = readers[0][0], found[kept[0]][1]
        if len({found[index][0] for index in kept}) > 1:
            variables.append(length)

    if backwards:
        return _Shared(example[len(example[: len(example) - length].rstrip()) :], variables)
    return _Shared(example[: len(example) - len(example[length:].lstrip())], variables)


def _opening(shared: _Shared) -> str:
    """The shared start up to the last of its sentences, labels and delimiters that belongs to a prompt."""
    end = 0
    is_announced = False  # The text has been announced, so what follows is the text unless it shows otherwise.
    is_labelled = False  # A label such as `Doctor:` has started this paragraph.
    has_data = False  # A number that differs, such as an age, has followed the instructions.
    position = 0
    while match := _PIECE.match(shared.text, position):
        piece, position = match[0], match.end()
        ends_paragraph = piece.count("\n") > 1
        ends_with_colon = piece.rstrip(" *\n").endswith((":", "："))
        if _INSTRUCTION.search(piece):
            end, is_announced = position, ends_with_colon or bool(match["delimiter"])
            is_labelled = has_data = False
        elif has_data or any(match.start() < place <= position for place in shared.variables):
            has_data = not _BULLET.match(piece)
        elif match["delimiter"] or (_NAMES_THE_TEXT.fullmatch(piece) and _is_heading(piece)):
            end, is_announced = position, True
        elif end and _BULLET.match(piece):
            end, is_announced = position, False
        elif _LABEL.fullmatch(piece) and not (end and "\n" in piece and not is_announced):
            is_labelled = True
        elif not is_announced:
            if end:
                adds_a_line = "\n" in piece and "\n\n" not in shared.text[end - 2 : position]
                belongs = ends_paragraph or (not is_labelled and (ends_with_colon or adds_a_line))
            else:
                is_sentence = len(piece.split()) >= SENTENCE_WORDS and not is_labelled
                belongs = is_sentence and (ends_with_colon or ends_paragraph)
            if belongs and not piece.rstrip().endswith(","):  # A letter's greeting ends so.
                end, is_announced, is_labelled = position, ends_with_colon, False
    return shared.text[:end]


def _is_heading(piece: str) -> bool:
    """Whether a few words are marked as a heading, as in `Text:` and `## Text`."""
    return bool(re.search(r"[:：#*=\[]", piece))


def _closing(shared: _Shared) -> str:
    """The shared end from its first delimiter, or its first line or sentence that belongs to a prompt."""
    text = shared.text
    for match in _BREAK.finditer(text):
        rest = text[match.end() :]
        unit = rest.partition("\n")[0] if "\n" in match[0] else _BREAK.split(rest, maxsplit=1)[0]
        if match["delimiter"] or _INSTRUCTION.search(unit) or (unit == rest and _LAST_LABEL.search(unit)):
            return text[match.start() :]
    first_sentence = _BREAK.split(text.lstrip(), maxsplit=1)[0]
    starts_sentence = first_sentence[:1].isupper() and _INSTRUCTION.match(first_sentence)
    return text if starts_sentence else ""
