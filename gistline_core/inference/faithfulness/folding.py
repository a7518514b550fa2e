"""Plain forms of a text, in which its case, accents and digits compare equal."""

import functools
import unicodedata

_PLAIN_SIGNS = {"ı": "i", "−": "-", "‐": "-", "‑": "-", "–": "-", "’": "'", "º": "°"}


def lowered(text: str) -> str:
    """The text in lower case, with plain letters, digits, spaces and hyphens. Every character keeps its offset."""
    if text.isascii():
        return text.lower()
    return text.translate({ord(character): _one_character(character) for character in set(text)})


def folded(word: str) -> str:
    """The word in lower case and without accents. Its length may change, as when ß becomes ss."""
    if word.isascii():
        return word.lower()
    # Normalizing a whole word takes quadratic time in a run of accents.
    return "".join(map(_plain, word))


def _one_character(character: str) -> str:
    plain = _plain(character)
    is_new_digit = plain.isdecimal() and not character.isdecimal()  # as the ² of m² would be
    return plain if len(plain) == 1 and not is_new_digit else character


@functools.lru_cache(maxsize=4096)
def _plain(character: str) -> str:
    if character in _PLAIN_SIGNS:
        return _PLAIN_SIGNS[character]
    if character.isdecimal():
        return str(int(character))
    parts = unicodedata.normalize("NFKD", character).casefold()
    return "".join(part for part in parts if not unicodedata.combining(part))
