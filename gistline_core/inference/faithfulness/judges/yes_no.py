"""The judge that asks an encoder-decoder model a question."""

from collections.abc import Iterable

import numpy as np

from ...device import Device
from ...engines import open_engine
from ...families.family import Family
from ..judge import QUESTION, Judge, window_of

# The first word of each option, in both cases.
_YES_ANSWERS = ["Yes", "yes"]
_ANSWERS = [*_YES_ANSWERS, "No", "no", "It", "it"]


class YesNoJudge(Judge):
    """A judge that asks an instruction-tuned model, such as flan-T5, and reads the probability of "Yes"."""

    def __init__(self, family: Family, device: Device) -> None:
        self.vocabulary = family.vocabulary()
        self.limit = window_of(family)
        quantization = "int8" if family.converts and device.kind == "cpu" else "none"
        self.precision = quantization.replace("none", "fp32")
        self.engine = open_engine(family, quantization, device)
        # Each answer's first token that is more than a space.
        self.answers = [
            next(token for token in ids if self.vocabulary.decode([token]))
            for ids in self.vocabulary.encode(_ANSWERS, target=True)
        ]

    def implies(self, pairs: list[tuple[str, str]]) -> Iterable[float]:
        questions = self.vocabulary.encode(
            [QUESTION.format(source=source, sentence=sentence) for source, sentence in pairs]
        )
        framed = [self.vocabulary.frame(ids, self.limit) for ids in questions]
        for logits in self.engine.first_logits(framed, self.answers):
            odds = np.exp(np.subtract(logits, max(logits)))
            yield float(odds[: len(_YES_ANSWERS)].sum() / odds.sum())
