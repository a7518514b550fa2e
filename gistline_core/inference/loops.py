"""Takes the loops out of a freely decoded text.

Forbidding repeats while decoding would make a model change what is honestly repeated, such as the dose of a second
drug. Here words are only ever left out, and never those that the source repeats as well.
"""

import re
from collections import Counter
from itertools import pairwise

from .sentences import sentence_spans

# Thai, Lao, kana and Han are written without spaces, so each of their characters counts as a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\d+(?:[.,:/]\d+)+|[{_UNSPACED}]|[^\W{_UNSPACED}]+(?:['’]\w+)?")
# A few letters, or a punctuation mark, five or more times in a row.
_STUTTER = re.compile(r"([^\W\d]{1,12}?|[^\w\s] ?)\1{4,}")
_CLAUSE_END = re.compile(r"(?<=[,;.!?] )|(?<=\n)")
_FILLERS = {"a", "an", "the", "also", "and", "has", "had", "is", "of"}
_LONG_RUN = 4  # words


def without_loops(text: str, source: str, cut_off: bool) -> str:
    """The text without the repeated letters, words and sentences that the source does not repeat.

    `cut_off` says that the text reached the token limit. Repeated clauses and a loop's unfinished end then go too.
    """
    source_words = _searchable(_words(source))
    shorter = _STUTTER.sub(lambda run: run[0] if run[0].strip() in source else run[1], text)
    shorter = _without_echoes(shorter, source_words)
    shorter = _without_repeats(_sentences(shorter), source_words, min_words=3)
    if cut_off:
        shorter = _without_repeats(_CLAUSE_END.split(shorter), source_words, min_words=1)
        if shorter != text:  # the limit fell somewhere in the loop's last round
            shorter = _without_unfinished_end(shorter)
    return shorter.strip()


def _without_echoes(text: str, source_words: str) -> str:
    """The text without the runs of words that repeat themselves at once or after "and", unless the source's do too.

    A single word may come twice, as in "had had".
    """
    matches = list(_WORD.finditer(text))
    words = [match[0].casefold() for match in matches]
    for size in range(1, len(words) // 2 + 1):
        for start in range(len(words) - 2 * size + 1):
            if echo_size := _echo_size(words, start, size, source_words):
                last_kept = start + size - 1
                shorter = text[: matches[last_kept].end()] + text[matches[last_kept + echo_size].end() :]
                return _without_echoes(shorter, source_words)
    return text


def _echo_size(words: list[str], start: int, size: int, source_words: str) -> int:
    """How many of the words after the run of `size` words at `start` only echo that run. 0 if none are to go."""
    run = words[start : start + size]
    copies = 1
    while words[start + copies * size : start + (copies + 1) * size] == run:
        copies += 1

    too_many = 3 if size == 1 else 2
    if copies >= too_many and _searchable(run * too_many) not in source_words:
        return (copies - 1) * size

    repeats_after_and = size >= _LONG_RUN and words[start + size : start + 2 * size + 1] == ["and", *run]
    if repeats_after_and and source_words.count(_searchable(run)) < 2:
        return size + 1
    return 0


def _without_repeats(pieces: list[str], source_words: str, min_words: int) -> str:
    """The pieces (sentences or clauses) joined into a text, without those that copy or restate earlier ones.

    A piece of fewer than `min_words` words never counts as a copy.
    """
    kept: list[str] = []
    kept_words: list[str] = []
    occurrences = Counter[str]()
    for piece in pieces:
        words = _words(piece)
        phrase = _searchable(words)
        occurrences[phrase] += 1

        # "Twice daily" after two drugs is no loop if the source says it twice, in whatever sentence.
        allowed = max(1, source_words.count(_searchable(words[-2:])))
        is_copy = len(words) >= min_words and occurrences[phrase] > allowed
        if not is_copy and not _restates(words, kept_words, source_words):
            kept.append(piece)
            kept_words += words
    return "".join(kept)


def _restates(words: list[str], earlier_words: list[str], source_words: str) -> bool:
    """Whether a piece's words only restate the earlier words.

    That is so if the piece has no new word but fillers, repeats a long run of words, and ends in two words that have
    already come as often as the source has them.
    """
    if not set(words) <= set(earlier_words) | _FILLERS:
        return False

    earlier = _searchable(earlier_words)
    runs = [words[start : start + _LONG_RUN] for start in range(len(words) - _LONG_RUN + 1)]
    repeats_a_run = any(_searchable(run) in earlier for run in runs)
    ending = _searchable(words[-2:])
    return repeats_a_run and source_words.count(ending) <= earlier.count(ending)


def _without_unfinished_end(text: str) -> str:
    """The text without its last sentence if that is an unfinished repeat, or else without a final `,` or `;`."""
    *finished, last = _sentences(text)
    is_repeat = set(_words(last)[:-1]) <= set(_words("".join(finished))) and last.rstrip()[-1:] not in ".!?"
    return "".join(finished) if finished and is_repeat else text.rstrip(",; ")


def _sentences(text: str) -> list[str]:
    """The text's sentences, each with the whitespace that follows it, so that they join to the whole text."""
    starts = [start for start, _ in sentence_spans(text)][1:]
    return [text[start:end] for start, end in pairwise([0, *starts, len(text)])]


def _words(text: str) -> list[str]:
    """The text's words, case-folded."""
    return _WORD.findall(text.casefold())


def _searchable(words: list[str]) -> str:
    """The words as one string with a space on both sides of each, so that a substring search finds only whole words."""
    return "".join(f" {word} " for word in words)
