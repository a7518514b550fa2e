"""The judge that is an entailment classifier."""

import re
from collections.abc import Iterable
from typing import Any

from ...batching import batches_by_length, judged_in_order
from ...device import Device
from ...families.family import Family
from .local import LocalJudge

_ENTAILMENT_LABEL = re.compile("entail|support|consistent|faithful")
_GPU_BATCH_ROWS = 64
_BATCH_TOKENS = 16_384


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
        can_pad = self.vocabulary.tokenizer.pad_token and family.config.get("pad_token_id") is not None
        self.batch_rows = _GPU_BATCH_ROWS if device.kind != "cpu" and can_pad else 1
        """How many pairs it reads at once. On a CPU, a pair's score in bf16 must not depend on its batch."""

    def implies(self, pairs: list[tuple[str, str]]) -> Iterable[float]:
        import torch

        encoded = [self.vocabulary.encode_pair(*self.spelled(*pair), self.limit) for pair in pairs]

        def probabilities(batch: list[int]) -> Any:
            rows = [encoded[row] for row in batch]
            inputs = self.vocabulary.tokenizer.pad(rows, padding=len(rows) > 1, return_tensors="pt")
            with torch.inference_mode():
                logits = self.model(**inputs.to(self.model.device)).logits
            return logits.float().softmax(-1)[:, self.label].tolist()

        lengths = [len(inputs["input_ids"]) for inputs in encoded]
        return judged_in_order(probabilities, batches_by_length(lengths, _BATCH_TOKENS, self.batch_rows))


def entailment_label(family: Family) -> int | None:
    """The index of the classifier's label that means entailment, or None if it has no such label."""
    for index, label in family.labels.items():
        if _ENTAILMENT_LABEL.match(label.lower()):
            return index
    return None
