"""Translates texts sentence by sentence, keeps their layout, and tries again where a translation loses something."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from .literals import Masking, literal_spans, lost_literals, outside_literals
from .outputs import Output, joined
from .predictor import ProgressCallback
from .sentences import ends_with_stop, ends_with_sure_stop, is_abbreviated, split_sentences, sure_sentences
from .writer import Writer

_INDENT = re.compile(r"\s*")
_INDENT_AND_MARKERS = re.compile(r"\s*(?:(?:[-*+•–>]|#{1,6}|\d{1,3}[.)]|[a-z]\))\s+){0,3}")
# No English sentence ends in one of these, so the line goes on whatever follows.
_OPEN_ENDING = re.compile(r"\b(?:(?i:not|never|the|an|of|and|or|with|from|your|our)|a)$")
_ALWAYS_IN_CAPITALS = re.compile(r"(?<!\S)(?:i|usa|uk|(?<=the )(?:us|eu|un))\b(?![@.]\w)")
_CLAUSE_END = re.compile(r"(?<=[,;:.!?])\s+|(?<=[，；。、])")
_CLAUSE_GROUP_CHARACTERS = 120
_MARKER_FORMS = ("[{}]", "X{}", "#{}#")

_LONG_SENTENCE = 24
"""In tokens. The length of a shorter sentence's translation says little."""
_SHORT_TRANSLATION_SHARE = 0.55
"""A translation with less than this share of its source's tokens has lost something."""
_SHORT_PARAGRAPH_SHARE = 0.7
"""The same in characters, for one that also has fewer sentences than its source."""


@dataclass
class _Line:
    """A line of a text: what stands before its words, such as an indent or a bullet, and its sentences."""

    lead: str
    sentences: list["_Sentence"]


@dataclass
class _Sentence:
    """A sentence, and its best translation so far."""

    source: str
    """In ordinary case, if it was written in capitals."""
    in_capitals: bool
    clauses: list[str]
    """The pieces in which the model is given the sentence: at first, only the whole."""
    translation: Output = field(default_factory=Output)

    @classmethod
    def of(cls, text: str) -> "_Sentence":
        """The sentence with this text. Models mistranslate capitals, so a sentence in capitals is lower-cased."""
        in_capitals = len(re.findall(r"[A-Z]{2,}", text)) > 1 and outside_literals(text, str.upper) == text
        if in_capitals:
            lowered = _ALWAYS_IN_CAPITALS.sub(lambda word: word[0].upper(), outside_literals(text, str.lower))
            text = text[0] + lowered[1:]
        return cls(text, in_capitals, [text])

    @property
    def text(self) -> str:
        """The translation, in capitals if the source was."""
        return outside_literals(self.translation.text, str.upper) if self.in_capitals else self.translation.text


def translate(writer: Writer, sources: Sequence[str], advance: ProgressCallback | None) -> list[Output]:
    """A translation of each source.

    With `by_sentence`, each sentence is translated alone, because a model that was trained on single sentences drops
    some of a paragraph's.
    """
    layouts = [_lines(source, writer.manifest.decoding.by_sentence) for source in sources]
    rows = [[sentence for line in lines for sentence in line.sentences] for lines in layouts]
    written = writer.write([[sentence.source for sentence in row] for row in rows], advance)
    for row, outputs in zip(rows, written, strict=True):
        for sentence, output in zip(row, outputs, strict=True):
            sentence.translation = output

    translated = [sentence for row in rows for sentence in row if sentence.translation.text]
    _complete(writer, translated)
    _restore_literals(writer, translated)

    translations = []
    for lines, row in zip(layouts, rows, strict=True):
        texts = [line.lead + " ".join(filter(None, (sentence.text for sentence in line.sentences))) for line in lines]
        output = joined("\n".join(map(str.rstrip, texts)).strip("\n"), [sentence.translation for sentence in row])
        if output.text and not all(sentence.text for sentence in row):
            output = replace(output, lost_sentences=True)
        translations.append(output)
    return translations


def _lines(text: str, by_sentence: bool) -> list[_Line]:
    """The text's lines, with wrapped ones joined. Without `by_sentence`, the whole text is one sentence."""
    if not by_sentence:
        return [_Line("", [_Sentence.of(text)])]

    given = text.splitlines()
    # In a text of one line, "3." is more likely an ordinal than the number of an item.
    lead_pattern = _INDENT_AND_MARKERS if len(given) > 1 else _INDENT
    is_word_list = all(len(line.split()) <= 1 for line in given)
    unwrapped: list[tuple[str, list[str]]] = []
    for line in given:
        words = lead_pattern.sub("", line, count=1)
        lead = line[: len(line) - len(words)]
        if unwrapped and not is_word_list and _continues(*unwrapped[-1], lead, words):
            unwrapped[-1][1].append(words.rstrip())
        else:
            unwrapped.append((lead, [words.rstrip()]))
    return [_Line(lead, list(map(_Sentence.of, sure_sentences(" ".join(words))))) for lead, words in unwrapped]


def _continues(first_lead: str, lines_before: list[str], lead: str, words: str) -> bool:
    """Whether a line goes on with the sentence of the lines before it, and is no new item, heading or paragraph."""
    before = lines_before[-1]
    is_item = bool(lead.strip(" \t>")) or lead.count(">") != first_lead.count(">")
    if not before or not words or is_item or "#" in first_lead or before.endswith(":"):
        return False
    if ends_with_stop(before):
        return is_abbreviated(before, words)
    if words[0].isdigit():  # as in "It is unsafe to take" before "2 tablets", and not in an address
        return before.split()[-1].islower() and len(before.split()) > 2
    return words[0].islower() or bool(_OPEN_ENDING.search(before[-10:]))


def _complete(writer: Writer, sentences: list[_Sentence]) -> None:
    """Translates again, in clauses, each sentence whose translation stops too early. What stays short is marked."""
    incomplete = [sentence for sentence in sentences if _is_incomplete(writer, sentence.source, sentence.translation)]
    groups = [_clause_groups(sentence.source) for sentence in incomplete]
    retried = [(sentence, clauses) for sentence, clauses in zip(incomplete, groups, strict=True) if len(clauses) > 1]
    for (sentence, clauses), output in zip(retried, _write(writer, [clauses for _, clauses in retried]), strict=True):
        if output.tokens > sentence.translation.tokens or sentence.translation.reached_limit:
            sentence.clauses = clauses
            sentence.translation = output

    for sentence in incomplete:
        if not sentence.translation.reached_limit and _is_incomplete(writer, sentence.source, sentence.translation):
            sentence.translation = replace(sentence.translation, lost_sentences=True)


def _restore_literals(writer: Writer, sentences: list[_Sentence]) -> None:
    """Translates again, with markers for them, each sentence whose literals were lost. What stays lost is marked."""

    def symbols(sentence: _Sentence) -> set[str]:
        """The symbols that the model knows only as stand-ins, and so cannot have put into words."""
        lacked = writer.vocabulary.lacked_characters(sentence.source)
        return {character for character in lacked if unicodedata.category(character)[0] == "S"} - {"−"}

    def lost(sentence: _Sentence) -> set[str]:
        """The literals that its best translation so far lacks."""
        return lost_literals(sentence.translation.text, sentence.source, symbols(sentence))

    def is_cluttered(sentence: _Sentence) -> bool:
        """Whether its literals needed stand-ins, as braces do. Amid those, a model tends to copy all the words."""
        literals = "".join(sentence.source[start:end] for start, end in literal_spans(sentence.source))
        return bool(writer.vocabulary.lacked_characters(literals))

    waiting = [sentence for sentence in sentences if lost(sentence) or is_cluttered(sentence)]
    for form in _MARKER_FORMS:
        attempts = [(sentence, Masking(form, symbols(sentence), lost(sentence))) for sentence in waiting]
        outputs = _write(writer, [list(map(masking.mask, sentence.clauses)) for sentence, masking in attempts])
        for (sentence, masking), output in zip(attempts, outputs, strict=True):
            if text := masking.unmask(output.text):
                sentence.translation = replace(output, text=text, lost_sentences=sentence.translation.lost_sentences)
        waiting = [sentence for sentence in waiting if lost(sentence)]

    for sentence in waiting:
        sentence.translation = replace(sentence.translation, lost_literals=True)


def _write(writer: Writer, sentences: list[list[str]]) -> list[Output]:
    """For each sentence, given as its clauses, the translations of those clauses as one output."""
    return [joined(" ".join(part.text for part in parts), parts) for parts in writer.write(sentences)]


def _is_incomplete(writer: Writer, source: str, translation: Output) -> bool:
    """Whether a translation reached its limit, or is so short that it must have left part of its source out."""
    if translation.reached_limit:
        return True
    if translation.source_was_cut:
        return False
    is_short = len(translation.text) < _SHORT_PARAGRAPH_SHARE * len(source)
    if is_short and len(split_sentences(translation.text)) < len(sure_sentences(source)):
        return True

    (source_ids,) = writer.vocabulary.encode([source])
    if len(source_ids) < _LONG_SENTENCE:
        return False
    breaks_off = ends_with_stop(source) and not ends_with_stop(translation.text)
    return translation.tokens < len(source_ids) * (1 if breaks_off else _SHORT_TRANSLATION_SHARE)


def _clause_groups(sentence: str) -> list[str]:
    """The sentence in groups of whole clauses: two or more, if it has several clauses."""
    size = min(_CLAUSE_GROUP_CHARACTERS, len(sentence) // 2)
    first, *rest = filter(None, _CLAUSE_END.split(sentence.strip()))
    groups = [first]
    for clause in rest:
        if len(groups[-1]) + len(clause) < size and not ends_with_sure_stop(groups[-1]):
            groups[-1] += f" {clause}"
        else:
            groups.append(clause)
    return groups
