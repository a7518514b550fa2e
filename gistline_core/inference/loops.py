"""Takes the loops out of a freely decoded text.

Forbidding repeats while decoding would make a model change what is honestly repeated, such as the dose of a second
drug. Here words are only ever left out, and never those that the source repeats as well.
"""

import re
from collections import Counter
from itertools import pairwise

from .sentences import sentence_spans

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\d+(?:[.,:/]\d+)+|[{_UNSPACED}]|[^\W{_UNSPACED}]+(?:['’]\w+)?")
_STUTTER = re.compile(r"([^\W\d]{1,12}?|[^\w\s] ?)\1{4,}")
_CLAUSE_END = re.compile(r"(?<=[,;.!?] )|(?<=\n)")
_FILLERS = {"a", "an", "the", "also", "and", "has", "had", "is", "of"}
_LONG_RUN = 4


def without_loops(text: str, source: str, cut_off: bool) -> str:
    said = _joined(_words(source))
    shorter = _STUTTER.sub(lambda run: run[0] if run[0].strip() in source else run[1], text)
    shorter = _without_repeats(_sentences(_without_echoes(shorter, said)), said, shortest=3)
    if cut_off:
        shorter = _without_repeats(_CLAUSE_END.split(shorter), said, shortest=1)
    if cut_off and shorter != text:  # the limit fell somewhere in the loop's last round
        shorter = _without_unfinished_end(shorter)
    return shorter.strip()


def _without_echoes(text: str, said: str) -> str:
    """Words that follow themselves at once, or after "and". A single word may do so once, as in "had had"."""
    found = list(_WORD.finditer(text))
    words = [word[0].casefold() for word in found]
    for size in range(1, len(words) // 2 + 1):
        for start in range(len(words) - 2 * size + 1):
            span, times = words[start : start + size], 1
            while words[start + times * size : start + (times + 1) * size] == span:
                times += 1
            if times > 1 + (size == 1) and _joined(span * (2 + (size == 1))) not in said:
                first, last = found[start + size - 1], found[start + times * size - 1]
                return _without_echoes(text[: first.end()] + text[last.end() :], said)
            joined = size >= _LONG_RUN and words[start + size : start + 2 * size + 1] == ["and", *span]
            if joined and said.count(_joined(span)) < 2:
                return _without_echoes(
                    text[: found[start + size - 1].end()] + text[found[start + 2 * size].end() :], said
                )
    return text


def _without_repeats(pieces: list[str], said: str, shortest: int) -> str:
    """Sentences, or the items of a list, that say again what came before them."""
    kept, before, counts = [], list[str](), Counter[str]()
    for piece in pieces:
        words = _words(piece)
        counts[_joined(words)] += 1
        # "Twice daily" after two drugs is no loop if the source says it twice, in whatever sentence.
        is_copy = len(words) >= shortest and counts[_joined(words)] > max(1, said.count(_joined(words[-2:])))
        if not is_copy and not _restates(words, before, said):
            kept.append(piece)
            before += words
    return "".join(kept)


def _restates(words: list[str], before: list[str], said: str) -> bool:
    """It has no new word, and repeats a run of words, and ends in words that the source does not say that often."""
    if not set(words) <= set(before) | _FILLERS:
        return False
    runs = [words[start : start + _LONG_RUN] for start in range(len(words) - _LONG_RUN + 1)]
    repeated = [run for run in runs if _joined(run) in _joined(before)]
    return bool(repeated) and said.count(_joined(words[-2:])) <= _joined(before).count(_joined(words[-2:]))


def _without_unfinished_end(text: str) -> str:
    *finished, last = _sentences(text)
    is_repeat = set(_words(last)[:-1]) <= set(_words("".join(finished))) and last.rstrip()[-1:] not in ".!?"
    return "".join(finished) if finished and is_repeat else text.rstrip(",; ")


def _sentences(text: str) -> list[str]:
    """Each with the space that follows it."""
    starts = [start for start, _ in sentence_spans(text)][1:]
    return [text[start:end] for start, end in pairwise([0, *starts, len(text)])]


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _joined(words: list[str]) -> str:
    return "".join(f" {word} " for word in words)
