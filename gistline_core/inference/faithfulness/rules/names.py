"""Names and abbreviations: words whose capital is not explained by their place in the sentence."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ..folding import lowered
from .clinical import CLINICAL_ABBREVIATIONS, clinical_abbreviations_in
from .lexicon import FUNCTION_WORDS, TITLES, is_ordinary, is_ordinary_abbreviation, is_role, labels_a_name, singular
from .mentions import Mention
from .places import place_of, places_in, words_of_long_names
from .words import Word, sentences_of

_STEM_LETTERS = 5
_LONGEST_ABBREVIATION = 5  # a longer word in capitals is taken to be shouted
_SPELLED_LETTERS = re.compile(r"\b(?:[a-z][ .]{1,2}){1,9}[a-z]\b")  # as in "u.s.a" or "m r i"
# For each ending of a derived word, the endings that its name may have: Parisian, Texan, Viennese, Londoner.
_DERIVATIONS = {"ian": ("", "a", "ia", "y"), "an": ("a", "as", "e", "o"), "ese": ("", "a"), "er": ("",)}
_DERIVATIONS |= {"ic": ("", "y"), "ist": ("", "ism", "ic"), "ish": ("",), "shire": ("",)}
# Four letters must come first, since Emily and Ahmed are names.
_ORDINARY_ENDING = re.compile(
    r"....(?:ing|ed|ly|tion|sion|ment|ness|ity|ance|ence|ive|ous|able|ful|ical|ists|ers|ors)$"
)
_VERBS_OF_PEOPLE = re.compile(
    r"sa(?:id|ys)|t(?:old|ells)|th(?:ought|inks)|w(?:rote|rites)|(?:agree|believe|decide|promise|phone|like|hope)[ds]"
    r"|(?:ask|want|call|explain|complain|request|suggest|offer|order|thank|claim|insist)(?:ed|s)|repl(?:ied|ies)"
)
_LOOKAHEAD = 4  # how many words after a name are searched for what is said of it


class Names:
    """The names in a source, and the words from which a summary may make one."""

    def __init__(self, source: str) -> None:
        text = lowered(source)
        sentences = list(sentences_of(source))
        words = [word for sentence in sentences for word in sentence]

        spelled = {re.sub("[ .]", "", letters) for letters in _SPELLED_LETTERS.findall(text)}
        self._places = places_in({word.folded for word in words if word.written != "us"} | spelled, text)
        self._known = {word.folded for word in words} | words_of_long_names(self._places)
        self._known |= {first.folded + second.folded for first, second in pairwise(words)}  # Wal-Mart is Walmart
        self._forms = {form for word in words for form in _forms(word.folded)}
        # Only ordinary words match by their first letters, since names that start alike are different names.
        self._stems = {word.folded[:_STEM_LETTERS] for word in words if not word.has_capital}
        self._abbreviations = {word.folded for word in words if word.written.isupper()} | spelled
        self._initials = _initials(words)
        self._clinical = clinical_abbreviations_in({singular(word.folded) for word in words} | spelled, text)

        self._names = {word.folded for word in words if _may_be_a_name(word)}
        self._predicates = {
            _predicate(sentence, place)
            for sentence in sentences
            for place, word in enumerate(sentence)
            if _may_be_a_name(word)
        } - {""}
        pairs = [pair for sentence in sentences for pair in pairwise(sentence) if _is_one_name(*pair)]
        self._with_first_part = {last.folded for first, last in pairs if _may_be_a_name(first)}
        self._with_last_part = {
            first.folded for first, last in pairs if not is_role(last.folded) and not _is_abbreviation(last)
        }

    def check(self, summary: str) -> Iterator[Mention]:
        """Each word of a name or abbreviation in the summary that the source lacks."""
        for sentence in sentences_of(summary):
            for run in _capitalized_runs(sentence):
                if not self._has_whole([sentence[place] for place in run]):
                    for place in run:
                        if self._is_new_name(sentence, place):
                            yield Mention(sentence[place].start, sentence[place].end, is_supported=False)

    def _has_whole(self, name: list[Word]) -> bool:
        """Whether the source has a name of several words as its initials, or as one word."""
        initials = "".join(word.folded[:1] for word in name if word.folded not in FUNCTION_WORDS)
        joined = "".join(word.folded for word in name)
        return len(initials) > 1 and (initials in self._abbreviations or joined in self._known)

    def _has(self, word: Word) -> bool:
        """Whether the source has the word in some form."""
        if place := place_of(word.folded):
            return place in self._places
        if len(word.folded) < 2 or word.folded in self._known or word.folded in self._abbreviations:
            return True
        if _is_abbreviation(word):
            letters = word.folded.removesuffix("s") if word.written.endswith("s") else word.folded
            if letters in self._abbreviations or letters in self._initials:
                return True
        return not self._forms.isdisjoint(_forms(word.folded)) or word.folded[:_STEM_LETTERS] in self._stems

    def _is_new_name(self, sentence: list[Word], place: int) -> bool:
        """Whether a word with a capital is a name, or part of one, that the source lacks."""
        word = sentence[place]
        if _is_clinical(word):
            return singular(word.folded) not in self._clinical
        if self._has(word) or word.folded in TITLES:
            return False
        if word.folded in FUNCTION_WORDS and word.written != "US":
            return False
        if _is_abbreviation(word):
            return bool(place_of(word.folded)) or not (_is_shouted(sentence, place) or _is_ordinary(word))

        before = sentence[place - 1] if place and _is_one_name(sentence[place - 1], word) else None
        after = sentence[place + 1] if place + 1 < len(sentence) and _is_one_name(word, sentence[place + 1]) else None
        if before and before.folded in TITLES and not after:
            return True
        if word.in_heading or word.opens:
            if not _may_be_a_name(word):
                return False
            if word.in_heading or not after or _is_abbreviation(after):
                return bool(place_of(word.folded)) or self._acts_as_a_name(sentence, place)

        # A fuller form of a name in the source is no new name, unless the source completes that name differently.
        if after and after.folded in self._names:
            return after.folded in self._with_first_part and _may_be_a_name(word)
        if before and before.folded in self._names:
            return before.folded in self._with_last_part
        return not _is_ordinary(word)

    def _acts_as_a_name(self, sentence: list[Word], place: int) -> bool:
        """Whether the words around a word show it to be a name, where its capital cannot.

        A name fills a field that asks for one, owns something, does what only people do, or is said to do what the
        source says of another name.
        """
        if place + 1 == len(sentence):
            return place > 0 and ":" in sentence[place].gap and labels_a_name(sentence[place - 1].folded)
        following = sentence[place + 1]
        if following.gap in ("'", "’"):
            return following.folded == "s"
        if following.gap == " " and not following.has_capital and _VERBS_OF_PEOPLE.fullmatch(following.folded):
            return True
        return _predicate(sentence, place) in self._predicates


def _capitalized_runs(sentence: list[Word]) -> list[list[int]]:
    """The places of the sentence's words that have a capital, grouped into names such as "Bank of England"."""
    runs: list[list[int]] = []
    is_open = False
    for place, word in enumerate(sentence):
        is_open = is_open and word.gap in (" ", "-")
        if word.has_capital:
            if not is_open:
                runs.append([])
            runs[-1].append(place)
        is_open = word.has_capital or (is_open and word.folded in ("of", "for", "and"))
    return runs


def _is_one_name(first: Word, second: Word) -> bool:
    """Whether two neighbouring words are parts of one name."""
    is_joined = second.gap in (" ", "-") or (second.gap == ". " and first.folded in TITLES)
    return first.has_capital and second.has_capital and is_joined and second.folded not in FUNCTION_WORDS


def _is_abbreviation(word: Word) -> bool:
    return len(word.written) > 1 and word.written.removesuffix("s").isupper()


def _is_clinical(word: Word) -> bool:
    """Whether the word abbreviates a diagnosis, a drug, a dose or a test. "Tia" is a name, though TIA is not."""
    return singular(word.folded) in CLINICAL_ABBREVIATIONS and not word.written.istitle()


def _is_shouted(sentence: list[Word], place: int) -> bool:
    """Whether a word in capitals is an ordinary one: it is long, in a heading, or among others in capitals."""
    word = sentence[place]
    around = sentence[max(0, place - 1) : place + 2]
    is_among_capitals = len(around) == 3 and all(other.written.isupper() and "," not in other.gap for other in around)
    return len(word.folded) > _LONGEST_ABBREVIATION or word.in_heading or is_among_capitals


def _is_ordinary(word: Word) -> bool:
    """Whether the word is a common one. "Ed" and "Ai" are names, though ED and AI are not."""
    is_like_a_name = word.written.istitle() and not word.opens and word.gap == " "
    return is_ordinary(word.folded) or (is_ordinary_abbreviation(word.folded) and not is_like_a_name)


def _may_be_a_name(word: Word) -> bool:
    """Whether the word has a capital and does not look like an ordinary word."""
    if not word.has_capital or len(word.folded) < 2 or _is_ordinary(word):
        return False
    is_unexplained = not word.opens and not word.in_heading
    return is_unexplained or bool(place_of(word.folded)) or not _ORDINARY_ENDING.search(word.folded)


def _predicate(sentence: list[Word], place: int) -> str:
    """The stem of what is said of a word, such as "appro" in "Leeds has approved". Empty if nothing follows."""
    for word in sentence[place + 1 : place + 1 + _LOOKAHEAD]:
        if word.gap != " ":
            break
        if word.folded not in FUNCTION_WORDS:
            return re.sub("(?:ing|e?[ds]|e)$", "", word.folded)[:_STEM_LETTERS]
    return ""


def _forms(word: str) -> set[str]:
    """A folded word, its singular, and the names that it may derive from."""
    base = singular(word)
    forms = {word, base}
    for ending, name_endings in _DERIVATIONS.items():
        stem = base.removesuffix(ending)
        shortest_stem = 5 if ending == "er" else 3  # many names end in -er by themselves, such as Peter
        if base.endswith(ending) and len(stem) >= shortest_stem:
            forms.update(stem + name_ending for name_ending in name_endings)
    return forms


def _initials(words: list[Word]) -> set[str]:
    """The abbreviations that runs of these words would have. Two letters match by chance, so they need capitals."""
    initials = {
        first.folded[:1] + second.folded[:1] for first, second in pairwise(words) if _is_one_name(first, second)
    }
    for kept in (words, [word for word in words if word.folded not in FUNCTION_WORDS]):
        letters = "".join(word.folded[:1] for word in kept)
        for size in range(3, _LONGEST_ABBREVIATION + 1):
            initials.update(letters[start : start + size] for start in range(len(letters) - size + 1))
    return initials
