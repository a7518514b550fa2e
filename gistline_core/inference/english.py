"""Tells English from other languages, for the rules and the judges that know only English."""

import regex

_SAMPLE_CHARACTERS = 2000
# Names, ids and addresses look foreign in any language, so only words without capitals or digits count.
_PLAIN_WORD = regex.compile(r"(?<![\w/.@-])[\p{Ll}\p{Lo}\p{Lm}\p{M}]++(?![\w/@-])|\p{Lo}+")
# In log probability. Clipped English, such as a clinical note, often looks a little more like another language.
_LEAST_MARGIN = 20


def is_english(text: str) -> bool:
    """Whether the text begins in English. A text that is too short to tell counts as English."""
    import py3langid

    words = " ".join(_PLAIN_WORD.findall(text[:_SAMPLE_CHARACTERS]))
    log_probabilities: dict[str, float] = dict(py3langid.rank(words))
    return max(log_probabilities.values()) - log_probabilities["en"] < _LEAST_MARGIN
