"""The judge that is an entailment classifier."""

import re
from collections.abc import Iterable

from ...device import Device
from ...families.family import Family
from .local import LocalJudge

_ENTAILMENT_LABEL = re.compile("entail|support|consistent|faithful")


class EntailmentJudge(LocalJudge):
    """A judge that is a classifier of premises and hypotheses (natural language inference)."""

    def __init__(self, family: Family, device: Device) -> None:
        from transformers import AutoModelForSequenceClassification

        super().__init__(family)
        self.label = entailment_label(family)
        self.precision = device.precision("auto") if device.kind == "cpu" else "fp32"
        dtype = "bfloat16" if self.precision == "bf16" else "float32"
        self.model = AutoModelForSequenceClassification.from_pretrained(family.folder, dtype=dtype)
        self.model.to(device.kind).eval()

    def implies(self, pairs: list[tuple[str, str]]) -> Iterable[float]:
        import torch

        for pair in pairs:
            inputs = self.vocabulary.encode_pair(*self.spelled(*pair), self.limit)
            with torch.inference_mode():
                probabilities = self.model(**inputs.to(self.model.device)).logits[0].float().softmax(-1)
            yield probabilities[self.label].item()


def entailment_label(family: Family) -> int | None:
    """The index of the classifier's label that means entailment, or None if it has no such label."""
    for index, label in family.labels.items():
        if _ENTAILMENT_LABEL.match(label.lower()):
            return index
    return None
