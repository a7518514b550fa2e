"""Stand-ins for the characters that a model's vocabulary lacks, and the way back to the source's own spelling.

T5 has no "µ", "−", "<" or "ñ", and its tokenizer would turn "50 µg" into "50 g". So the model is given a plain spelling
that means the same ("50 mcg"), or else an HTML character reference ("&lt;"), which models copy well. This needs no
training, so it also serves stored versions, untuned models and the judge.
"""

import html.entities
import unicodedata
from collections import Counter

import regex

from .vocabulary import Vocabulary

# A stand-in replaces a whole unit of a text, and is itself one unit, so that it can be looked up in an output.
_REFERENCE = r"& ?(?:# ?\d{2,6}|[A-Za-z]\w{1,30}) ?;"
_SUPERSCRIPT = "[⁺⁻]?[⁰¹²³⁴-⁹]+"
_FRACTION = "[¼-¾⅐-⅞]"
_NUMBER = rf"\d+(?:[.,/]\d+)*(?: ?{_FRACTION}| \d/\d\d?\b)?"
_UNIT = regex.compile(
    "|".join(
        [
            rf"{_SUPERSCRIPT}|\*\*[-+]?\d+",
            rf"(?:(?:{_REFERENCE}|[\p{{S}}--−]) ?|(?<![\p{{L}}\p{{N}}])[-−])?(?P<number>{_NUMBER})",
            _REFERENCE,
            r"\p{L}[\p{L}\p{M}\d₀-₉]*",
            r"\S",
        ]
    ),
    regex.VERSION1,
)
_UNCLOSED_REFERENCE = regex.compile(r"&(?:#\d++|[A-Za-z]++)(?!\d* ?;)")
_BROKEN_REFERENCE = regex.compile(r"& ?#|#\d{3,6} ?;")
_LATIN_LETTER = regex.compile(r"LATIN (SMALL|CAPITAL) (?:LETTER|LIGATURE) (?:DOTLESS )?([A-Z]{1,2})(?: WITH .*)?")
_PLAIN = {"µ": "mc", "μ": "mc", "−": "-", "‐": "-", "‑": "-", "‒": "-", "⁄": "/"}
_NAMED_CHARACTERS = {name: chr(code) for name, code in html.entities.name2codepoint.items()}
_NAMED_CHARACTERS |= {"lbrace": "{", "rbrace": "}", "bsol": "\\", "grave": "`", "Hat": "^", "tilde": "~"}
_NAMES = {character: name for name, character in _NAMED_CHARACTERS.items()}
_SHORT_WORD = 2
"""In letters. The plain spelling of so short a word, such as "si" for "sí", is too likely to be another word."""
_FEW_LETTERS = 3
"""So few letters without a plain spelling, as in "10 kΩ", make no text unreadable."""
_UNREADABLE_SHARE = 0.3
"""A text is unreadable if more than this share of its letters have no plain spelling."""


class Spelling:
    """The stand-ins of one source. They depend on the source, because none may look like another of its words."""

    def __init__(self, source: str, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._source = unicodedata.normalize("NFC", source)
        self._lacked = vocabulary.lacked_characters(self._source)
        self._stand_ins: dict[str, str] = {}
        self._originals: dict[str, str] = {}
        self._signed_numbers: set[str] = set()
        """The numbers that the source has only after a lacked symbol, such as the 70 of "<70"."""
        if self._lacked:
            self._choose_stand_ins()

    @property
    def is_unreadable(self) -> bool:
        """Whether much of the source is in a script that the vocabulary lacks."""
        foreign = [letter for letter in self._lacked if letter.isalpha() and _plain_character(letter) is None]
        if not foreign:
            return False
        counts = Counter(filter(str.isalpha, self._source))
        return sum(counts[letter] for letter in foreign) > max(_FEW_LETTERS, _UNREADABLE_SHARE * counts.total())

    def encode(self, text: str, target: bool = False) -> str:
        """The text as the model reads it, or with `target` as it writes it: with stand-ins for what it lacks.

        The text is the source, or one about the source. A word that the source does not have gets character
        references, since those alone can be read back without the source.
        """
        composed = unicodedata.normalize("NFC", text)
        lacked = self._vocabulary.lacked_characters(composed, target)
        if not lacked:
            return text

        def stand_in(unit: str) -> str:
            if lacked.isdisjoint(unit):
                return unit
            return self._stand_ins.get(unit) or _with_references(unit, lacked)

        return str(_UNIT.sub(lambda unit: stand_in(unit[0]), composed))

    def decode(self, output: str) -> str:
        """A model's output with the real characters in place of their stand-ins."""
        if not self._originals and "&" not in output:
            return output
        output = _UNCLOSED_REFERENCE.sub(lambda found: self._closed(found[0]), output)
        return str(_UNIT.sub(lambda unit: self._original(unit[0]), output))

    def is_garbled(self, output: str) -> bool:
        """Whether a model's output has a broken or invented character reference, or a number without its symbol."""
        if not self._lacked and "#" not in output:
            return False
        for reference in regex.findall(_REFERENCE, output):
            if "#" in reference and reference not in self._source and _character_of(reference) not in self._lacked:
                return True

        text = self.decode(output)
        units = {unit[0] for unit in _UNIT.finditer(text)}
        codes = {str(ord(character)) for character in self._lacked if character not in _NAMES}
        debris = [*_BROKEN_REFERENCE.findall(text), *(codes & units)]
        return bool(self._signed_numbers & units) or any(piece not in self._source for piece in debris)

    def _choose_stand_ins(self) -> None:
        """Gives each unit with a lacked character its plain spelling, unless another unit is spelled that way too."""
        units = {unit[0]: unit["number"] for unit in _UNIT.finditer(self._source)}
        plain = {unit: _plain_unit(unit, self._lacked) for unit in units if not self._lacked.isdisjoint(unit)}
        words_by_spelling: dict[str, set[str]] = {}
        for unit in units:
            words_by_spelling.setdefault(plain.get(unit, unit).lower(), set()).add(unit.lower())
        number_counts = Counter(units.values())

        for unit, spelled in plain.items():
            if (number := units[unit]) and number_counts[number] == 1 and unit[0] in self._lacked:
                self._signed_numbers.add(number)
            if len(words_by_spelling[spelled.lower()]) > 1 or (spelled.isalpha() and len(spelled) <= _SHORT_WORD):
                continue
            self._stand_ins[unit] = spelled
            if any(map(str.isalnum, spelled)):  # A lone hyphen in an output need not be the source's.
                self._originals[spelled] = unit
                self._originals.setdefault(spelled.lower(), unit)

    def _closed(self, opening: str) -> str:
        """The start of a reference, with its semicolon added if it stands for one of the source's characters."""
        is_ours = _character_of(opening) in self._lacked and opening not in self._source
        return f"{opening};" if is_ours else opening

    def _original(self, unit: str) -> str:
        """The source's spelling of one unit of an output, or else the unit with its character references read."""
        if original := self._originals.get(unit) or self._originals.get(unit.lower()):
            # The capital of "µ" looks like an M.
            starts_sentence = unit.istitle() and original[0].isascii()
            return original[0].upper() + original[1:] if starts_sentence else original
        return str(regex.sub(_REFERENCE, lambda found: self._referred_character(found[0]) or found[0], unit))

    def _referred_character(self, reference: str) -> str | None:
        """The lacked character that a reference stands for. None for any other, and for one typed in the source."""
        character = _character_of(reference)
        if character is None or reference in self._source:
            return None
        if character in self._lacked:
            return character
        # A model writes any other only because it has learnt to, and then without spaces: "& times;" is prose.
        is_learnt = " " not in reference and self._vocabulary.lacked_characters(character, target=True)
        return character if is_learnt else None


def _plain_unit(unit: str, lacked: set[str]) -> str:
    """The unit with the plain spelling of each lacked character, or a reference for one that has none."""
    if regex.fullmatch(_SUPERSCRIPT, unit):
        return "**" + unicodedata.normalize("NFKC", unit).replace("−", "-")
    characters = []
    for character in regex.sub(rf"(?<=\d)(?={_FRACTION})", " ", unit):  # "1½" is not "11/2".
        plain = _plain_character(character) if character in lacked else character
        characters.append(_reference(character) if plain is None else plain)
    return "".join(characters)


def _plain_character(character: str) -> str | None:
    """The character in ASCII, such as "n" for "ñ" and "1/2" for "½". None if it has no such spelling."""
    if _is_invisible(character):
        return ""
    if letter := _LATIN_LETTER.fullmatch(unicodedata.name(character, "")):
        return str(letter[2].lower() if letter[1] == "SMALL" else letter[2].title())
    plain = "".join(_PLAIN.get(part, part) for part in unicodedata.normalize("NFKC", character))
    return plain if regex.fullmatch(r"[A-Za-z\d/-]+", plain, regex.ASCII) else None


def _with_references(unit: str, lacked: set[str]) -> str:
    """The unit with a character reference for each lacked character."""
    return "".join(_reference(character) if character in lacked else character for character in unit)


def _reference(character: str) -> str:
    """The character reference for a character, by name if it has one. Empty for an invisible character."""
    if _is_invisible(character):
        return ""
    return f"&{_NAMES.get(character, f'#{ord(character)}')};"


def _character_of(reference: str) -> str | None:
    """The character that a reference names or numbers. None if there is no such printable character."""
    name = reference.strip("&#; ")
    if name.isdecimal() and len(name) <= 6 and chr(int(name)).isprintable():
        return chr(int(name))
    return _NAMED_CHARACTERS.get(name)


def _is_invisible(character: str) -> bool:
    """Whether it is a control character, or one that only guides the display, such as an emoji's variation selector."""
    return bool(regex.match(r"[\p{Cc}\p{Default_Ignorable_Code_Point}]", character))
