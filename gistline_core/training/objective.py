"""What is minimised: the loss summed over a batch's label tokens."""

from typing import Any

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from gistline_core.inference.families.family import IGNORED
from gistline_core.training.padding_free.forward import packed_logits
from gistline_core.training.padding_free.loss import summed_cross_entropy


class Objective(nn.Module):
    """A sum, not a mean: only the trainer knows how many tokens the whole accumulation window has."""

    def __init__(self, model: Any, label_smoothing: float = 0.0, packed: bool = False, recompute: bool = False) -> None:
        super().__init__()
        self.model, self.label_smoothing, self.packed, self.recompute = model, label_smoothing, packed, recompute
        if recompute and not packed:
            model.activation_checkpointing_enable({"use_reentrant": False})

    def forward(self, **batch: Tensor) -> Tensor:
        smoothing = self.label_smoothing if self.training else 0.0
        if self.packed:
            return summed_cross_entropy(*packed_logits(self.model, batch, self.recompute and self.training), smoothing)
        labels = batch.pop("labels").flatten()
        no_cache = {"use_cache": False} if "decoder_input_ids" in batch else {}
        logits = self.model(**batch, **no_cache).logits.flatten(0, 1)
        return cross_entropy(logits.float(), labels, ignore_index=IGNORED, reduction="sum", label_smoothing=smoothing)

    def trainable(self) -> dict[str, Tensor]:
        return {name: weight.data for name, weight in self.model.named_parameters() if weight.requires_grad}
