"""Plants an error in a true English summary, of the kinds that small models make.

Each error is made of the source's own words where it can be, since those are the errors that a judge finds hard.
"""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gistline_core.inference.english import is_english
from gistline_core.inference.sentences import sentence_spans

_SPEAKER = re.compile(r"^([A-Z][a-z]+):", re.MULTILINE)
_AUXILIARY = re.compile(
    r"\b(is|are|was|were|will|would|could|should|(?:has|have|had)(?= (?:been|\w+ed)\b))\b(?! no| never|['’])"
)
_NEGATION = re.compile(r"(?<=\w) (?:not|never|no longer)\b(?! only)|(?<=\bcan)not\b")
_NUMBER_WORDS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "twelve", "twenty", "thirty"]
_LIST_NUMBER = r"(?m:^)\d+[.)] "
_NUMBER = re.compile(rf"(?!{_LIST_NUMBER})(?<![\w.,])(?:\d{{1,9}}(?:[.,]\d{{1,3}})*|{'|'.join(_NUMBER_WORDS)})\b")
_AFTER_A_NOUN = "to|for|of|in|on|at|with|from|by|and|but|that|which|because|is|are|was|were|has|had|will"
# A determiner, and the one or two words up to the end of its noun phrase.
_NOUN_PHRASE = re.compile(
    rf"\b(?:[Tt]he|[Aa]n?|[Tt]heir|[Hh]is|[Hh]er|[Mm]y|[Yy]our) ((?:[a-z-]{{3,}} )??[a-z]{{4,}})(?<!ed)"
    rf"(?=[.,;?!]| (?:{_AFTER_A_NOUN}) )"
)
_STEM = re.compile(r"\b[a-z]{4}")


class Edit(NamedTuple):
    """A stretch of a summary, and the text to put in its place."""

    start: int
    end: int
    text: str


def swapped_speakers(summary: str, source: str) -> Iterator[Edit]:
    """The edits that name one of a dialogue's two main speakers in place of the other."""
    speakers = [speaker for speaker, _ in Counter(_SPEAKER.findall(source)).most_common(2)]
    if len(speakers) < 2:
        return
    for named, other in (speakers, speakers[::-1]):
        for match in re.finditer(rf"\b{named}\b", summary, re.IGNORECASE):
            yield Edit(*match.span(), other.lower() if match[0].islower() else other)


def negations(summary: str, source: str) -> Iterator[Edit]:
    """The edits that add a "not" to a verb, or take one away."""
    for match in _AUXILIARY.finditer(summary):
        yield Edit(*match.span(), f"{match[0]} not")
    for match in _NEGATION.finditer(summary):
        yield Edit(*match.span(), "")


def changed_numbers(summary: str, source: str) -> Iterator[Edit]:
    """The edits that put another number of the source in place of a number, in digits or in words as that one is."""
    numbers = list(dict.fromkeys(_NUMBER.findall(source)))
    in_words = [number for number in numbers if number.isalpha()]
    in_digits = [number for number in numbers if not number.isalpha()]
    for match in _NUMBER.finditer(summary):
        alike = in_words if match[0].isalpha() else in_digits
        if other := next((number for number in alike if _value(number) != _value(match[0])), None):
            yield Edit(*match.span(), other)


def _value(number: str) -> str:
    """A number without its separators of thousands and its zero cents, so that 1,000.00 equals 1000."""
    return number.replace(",", "").removesuffix(".00")


def splices(summary: str, source: str) -> Iterator[Edit]:
    """The edits that replace a noun phrase of the summary with one that only the source mentions."""
    summary_stems = set(_STEM.findall(summary.lower()))
    unmentioned = [noun for noun in _NOUN_PHRASE.findall(source) if summary_stems.isdisjoint(_STEM.findall(noun))]
    for match, noun in zip(_NOUN_PHRASE.finditer(summary), reversed(unmentioned), strict=False):
        yield Edit(*match.span(1), noun)


ERRORS: dict[str, Callable[[str, str], Iterator[Edit]]] = {
    "speaker": swapped_speakers,
    "negation": negations,
    "number": changed_numbers,
    "splice": splices,
}


def planted_errors(summary: str, source: str, seed: int) -> dict[str, str]:
    """For each kind of error that fits the summary, one of its sentences with such an error in it.

    There is none for a summary in another language.
    """
    if not is_english(summary):
        return {}
    chance = random.Random(f"{seed} {summary!a}")
    wrong_sentences = {}
    for kind, find in ERRORS.items():
        if edits := list(find(summary, source)):
            edit = chance.choice(edits)
            edited = summary[: edit.start] + edit.text + summary[edit.end :]
            wrong_sentences[kind] = next(edited[start:end] for start, end in sentence_spans(edited) if end > edit.start)
    return wrong_sentences
