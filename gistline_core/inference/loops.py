"""Takes the loops out of a freely decoded text.

Forbidding repeats while decoding would make a model change what is honestly repeated, such as the dose of a second
drug. So the text is mended afterwards, and only where leaving words out cannot change its meaning: people repeat
themselves too. Whatever the source repeats as well stays.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from .faithfulness.numbers import numbers_in
from .sentences import sentence_spans

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_SYMBOLS = r"[^\w\s,;.:!?\"'’()，。、]+"  # "B+" is no repeat of "B"
_WORD = re.compile(rf"\d+(?:[.,:/]\d+)+|[{_UNSPACED}]|[^\W{_UNSPACED}]+(?:['’]\w+)?(?:{_SYMBOLS})?")
_STUTTER = re.compile(r"([^\W\d]{1,12}?|[^\w\s] ?)\1{4,}\W*$")
_ITEM_END = re.compile(r"(?<=[,;] )")
_LONGEST_LOOP = 40
"""The most words, or sentences, that one round of a loop is taken to have. It keeps the search linear in time."""
_ROUNDS = 3
"""How often something is said before it counts as a loop. People say things twice."""


def without_loops(text: str, source: str, cut_off: bool) -> str:
    """The text with only the first round of each loop. `cut_off` says that the model wrote until its limit."""
    source_words = _spaced(_words(source))
    if cut_off:
        text = _STUTTER.sub(lambda run: run[0] if run[0].strip() in source else run[1], text)
    sentences = [_without_echoes(sentence, source_words) for sentence in _sentences(text)]
    sentences = _without_looping_sentences(sentences, source_words, cut_off)
    if cut_off and sentences:
        sentences[-1] = _without_looping_items(sentences[-1], source_words)
    return "".join(sentences).strip()


def _without_echoes(sentence: str, source_words: str) -> str:
    """A sentence without the words that follow themselves at once, as in "the left left left knee"."""
    found = list(_WORD.finditer(sentence))

    def is_honest(run: Sequence[str]) -> bool:
        return _has_number(" ".join(run)) or _spaced([*run, *run]) in source_words

    for start, end in reversed(_later_rounds([word[0].casefold() for word in found], _ROUNDS, is_honest)):
        sentence = sentence[: found[start - 1].end()] + sentence[found[end - 1].end() :]
    return sentence


def _without_looping_sentences(sentences: list[str], source_words: str, cut_off: bool) -> list[str]:
    """The sentences without those that follow themselves at once, alone or as a group.

    A sentence that returns after another one stays: "It is taken daily" may be said of each of two drugs.
    """
    wordings = [_spaced(_words(sentence)) for sentence in sentences]

    def is_honest(run: Sequence[str]) -> bool:
        return all(source_words.count(wording) > 1 for wording in run)

    kept = list(sentences)
    for start, end in reversed(_later_rounds(wordings, 2 if cut_off else _ROUNDS, is_honest)):
        del kept[start:end]
    return kept


def _without_looping_items(sentence: str, source_words: str) -> str:
    """A list that ran into the limit, with each item once if it went round in circles. Items with numbers all stay."""
    items = _ITEM_END.split(sentence)
    wordings = [_spaced(_words(item)) for item in items]
    counts = Counter(wording for wording in wordings if not _has_number(wording))
    if all(count < _ROUNDS or count <= source_words.count(wording) for wording, count in counts.items()):
        return sentence

    kept, seen = [], set()
    for item, wording in zip(items[:-1], wordings, strict=False):  # The limit may have cut the last item.
        if wording not in seen or wording not in counts:
            kept.append(item)
        seen.add(wording)
    return "".join(kept).rstrip(",; ")


def _later_rounds(units: list[str], rounds: int, is_honest: Callable[[Sequence[str]], bool]) -> list[tuple[int, int]]:
    """The start and end of all but the first round of each run of units that occurs that many times in a row."""
    spans = []
    start = 0
    while start < len(units):
        for size in range(1, min(_LONGEST_LOOP, (len(units) - start) // rounds) + 1):
            run = units[start : start + size]
            end = start + size
            while units[end : end + size] == run:
                end += size
            if end - start >= rounds * size:
                if not is_honest(run):
                    spans.append((start + size, end))
                start = end - 1
                break
        start += 1
    return spans


def _has_number(text: str) -> bool:
    return any(numbers_in(text))


def _sentences(text: str) -> list[str]:
    """The sentences of a text, each with the space that follows it."""
    starts = [start for start, _ in sentence_spans(text)][1:]
    return [text[start:end] for start, end in pairwise([0, *starts, len(text)])]


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _spaced(words: Sequence[str]) -> str:
    """The words as one text, in which a search for other words so joined matches only whole ones."""
    return "".join(f" {word} " for word in words)
