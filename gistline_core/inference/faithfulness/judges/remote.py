"""The judge that asks a chat model behind an OpenAI-compatible endpoint."""

import re
from collections.abc import Iterable

from ... import log
from ...endpoint import Endpoint
from ..judge import Judge

_QUESTION = """<text>
{text}
</text>

<claim>
{claim}
</claim>

Does the text support all of the claim, including who did what, and whether it was done or only offered?
Answer with one word, in English: Yes or No."""
_THOUGHTS = "</think>"  # some servers leave a model's reasoning in front of its answer
_ANSWER = re.compile(r"\W*(?:answer\W+)?(yes|no)\b", re.IGNORECASE)
_BYTES_PER_TOKEN = 4


class RemoteJudge(Judge):
    """A judge whose probabilities are 1 for a chat model's "Yes", and 0 for any other answer."""

    room = 3000
    precision = "remote"

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    def tokens_in(self, text: str) -> int:
        """An estimate, since the model's vocabulary is not known."""
        return 1 + len(text.encode(errors="replace")) // _BYTES_PER_TOKEN

    def implies(self, pairs: list[tuple[str, str]]) -> Iterable[float]:
        answers = self.endpoint.answers([_QUESTION.format(text=text, claim=claim) for text, claim in pairs])
        verdicts = [_ANSWER.match(answer.rpartition(_THOUGHTS)[2]) for answer in answers]
        if unclear := verdicts.count(None):
            log.warning(
                f"The judge said neither yes nor no to {unclear} of {len(pairs)} claims, so those count as doubtful."
            )
        return [1.0 if verdict and verdict[1].lower() == "yes" else 0.0 for verdict in verdicts]
