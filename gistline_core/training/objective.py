"""What is minimised: the loss summed over a batch's label tokens."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from transformers import GradientCheckpointingLayer

from gistline_core.inference.families.family import IGNORED, Family
from gistline_core.training.padding_free.forward import packed_logits
from gistline_core.training.padding_free.loss import summed_cross_entropy
from gistline_core.training.sharding import part_of, whole


class Objective(nn.Module):
    """A sum, not a mean: only the trainer knows how many tokens the whole accumulation window has."""

    def __init__(
        self,
        model: Any,
        family: Family,
        label_smoothing: float = 0.0,
        packed: bool = False,
        recompute: bool = False,
        precision: str = "fp32",
    ) -> None:
        super().__init__()
        self.model, self.label_smoothing, self.packed, self.recompute = model, label_smoothing, packed, recompute
        self.family, self.precision = family, precision
        if recompute and not packed:
            model.activation_checkpointing_enable({"use_reentrant": False})

    def forward(self, **batch: Tensor) -> Tensor:
        """bf16 is for the matrix products only: the weights, the norms and the loss stay in float32."""
        smoothing = self.label_smoothing if self.training else 0.0
        with torch.autocast(batch["labels"].device.type, torch.bfloat16, enabled=self.precision == "bf16"):
            if self.packed:
                logits, labels = packed_logits(self.model, batch, self.recompute and self.training)
            else:
                logits, labels = self.family.logits(self.model, batch).flatten(0, 1), batch["labels"].flatten()
        if self.packed:
            return summed_cross_entropy(logits.float(), labels, smoothing)
        return cross_entropy(logits.float(), labels, ignore_index=IGNORED, reduction="sum", label_smoothing=smoothing)

    def compile_layers(self) -> None:
        """One by one: they are alike, so the first of each kind pays for the rest."""
        for layer in self.model.modules():
            if isinstance(layer, GradientCheckpointingLayer):
                layer.compile(dynamic=True)

    def trainable(self) -> dict[str, Tensor]:
        return {name: weight.data for name, weight in self.model.named_parameters() if weight.requires_grad}

    def load_trainable(self, weights: dict[str, Tensor]) -> None:
        for name, weight in self.trainable().items():
            weight.copy_(part_of(whole(weights[name]), like=weight))
