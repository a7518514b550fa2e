"""The judge that asks an encoder-decoder model a question."""

from collections.abc import Iterable

import numpy as np

from ...device import Device
from ...engines import open_engine
from ...families.family import Family
from .local import LocalJudge

# The form in which flan-T5 was taught entailment.
QUESTION = """

Based on the paragraph above can we conclude that "{claim}"?

OPTIONS:
- Yes
- It's impossible to say
- No"""
# The first word of each option, in both cases.
_YES_ANSWERS = ["Yes", "yes"]
_ANSWERS = [*_YES_ANSWERS, "No", "no", "It", "it"]
_YES_BIAS = 1.0
"""How much is taken off the log odds of "Yes", which flan-T5 says too readily. It turns a score of 73 into 50."""


class YesNoJudge(LocalJudge):
    """A judge that asks an instruction-tuned model, such as flan-T5, and reads the probability of "Yes"."""

    def __init__(self, family: Family, device: Device) -> None:
        super().__init__(family)
        quantization = "int8" if family.converts and device.kind == "cpu" else "none"
        self.precision = quantization.replace("none", "fp32")
        self.engine = open_engine(family, quantization, device)
        # Each answer's first token that is more than a space.
        self.answers = [
            next(token for token in ids if self.vocabulary.decode([token]))
            for ids in self.vocabulary.encode(_ANSWERS, target=True)
        ]

    def implies(self, pairs: list[tuple[str, str]]) -> Iterable[float]:
        prompts = [self.prompt(*self.spelled(text, claim)) for text, claim in pairs]
        for logits in self.engine.first_logits(prompts, self.answers):
            odds = np.exp(np.subtract(logits, max(logits)))
            odds[: len(_YES_ANSWERS)] /= np.exp(_YES_BIAS)
            yield float(odds[: len(_YES_ANSWERS)].sum() / odds.sum())

    def prompt(self, text: str, claim: str) -> list[int]:
        """The token ids of the text and of the question about the claim. If they do not fit, the text is cut."""
        text_ids, question_ids = self.vocabulary.encode([text, QUESTION.format(claim=claim)])
        room = max(0, self.vocabulary.room(self.limit) - len(question_ids))
        return self.vocabulary.frame(text_ids[:room] + question_ids, self.limit)
