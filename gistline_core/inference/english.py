"""Tells English from other languages, for the rules and the judges that know only English."""

_SAMPLE_CHARACTERS = 1000
# In log probability. Clipped English, such as a clinical note, often looks a little more like another language.
_LEAST_MARGIN = 25


def is_english(text: str) -> bool:
    """Whether the text begins in English. A text that is too short to tell counts as English."""
    import py3langid

    log_probabilities: dict[str, float] = dict(py3langid.rank(text[:_SAMPLE_CHARACTERS]))
    return max(log_probabilities.values()) - log_probabilities["en"] < _LEAST_MARGIN
