"""What the judges that run on this machine share."""

from ...families.family import Family
from ...spelling import Spelling
from ..judge import Judge

_SOURCE_TOKENS = 240  # a judge's time grows with this, and its accuracy hardly does
_WINDOW_TOKENS = 1024


class LocalJudge(Judge):
    """A judge whose model and vocabulary are in a folder."""

    def __init__(self, family: Family) -> None:
        self.vocabulary = family.vocabulary()
        # RoBERTa and its kin cannot use two of their positions.
        self.limit = int(min(_WINDOW_TOKENS, family.positions("encoder"))) - 2
        """The most tokens that the model reads at once."""
        self.room = min(_SOURCE_TOKENS, self.limit * 2 // 3)

    def tokens_in(self, text: str) -> int:
        return len(self.vocabulary.encode([text])[0])

    def spelled(self, text: str, claim: str) -> tuple[str, str]:
        """A text and a claim with stand-ins for the characters that the vocabulary lacks."""
        spelling = Spelling(text, self.vocabulary)
        return spelling.encode(text), spelling.encode(claim)
