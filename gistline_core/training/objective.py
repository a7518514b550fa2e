"""The training loss, summed over a batch's label tokens, and the form of a batch for each kind of model."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from transformers import GradientCheckpointingLayer

from gistline_core.inference.families.family import Family, padded
from gistline_core.inference.vocabulary import IGNORED
from gistline_core.training.padding_free.forward import packed_logits
from gistline_core.training.padding_free.loss import summed_cross_entropy
from gistline_core.training.sharding import full_tensor, shard_like


class Objective(nn.Module):
    """A model with its loss: the cross-entropy, summed over a batch's label tokens.

    The loss is not a mean, because only the trainer knows how many tokens the whole accumulation window has.
    `packed` selects the padding-free forward pass, and `recompute` turns on gradient checkpointing.
    """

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
        self.model = model
        self.family = family
        self.label_smoothing = label_smoothing
        self.packed = packed
        self.recompute = recompute
        self.precision = precision
        if recompute and not packed:
            model.activation_checkpointing_enable({"use_reentrant": False})

    def forward(self, **batch: Tensor) -> Tensor:
        """The batch's summed loss, with label smoothing only in training mode.

        bf16 is used only for the matrix products: the weights, the norms and the loss stay in float32.
        """
        smoothing = self.label_smoothing if self.training else 0.0
        with torch.autocast(batch["labels"].device.type, torch.bfloat16, enabled=self.precision == "bf16"):
            if self.packed:
                logits, labels = packed_logits(self.model, batch, self.recompute and self.training)
            else:
                logits = label_logits(self.model, self.family, batch).flatten(0, 1)
                labels = batch["labels"].flatten()

        if self.packed:
            return summed_cross_entropy(logits.float(), labels, smoothing)
        return cross_entropy(logits.float(), labels, ignore_index=IGNORED, reduction="sum", label_smoothing=smoothing)

    def compile_layers(self) -> None:
        """Compiles each transformer layer separately, so that layers of one kind reuse the first one's code."""
        for layer in self.model.modules():
            if isinstance(layer, GradientCheckpointingLayer):
                layer.compile(dynamic=True)

    def trainable(self) -> dict[str, Tensor]:
        """The model's trainable weights by name. The tensors are the model's own, not copies."""
        return {name: weight.data for name, weight in self.model.named_parameters() if weight.requires_grad}

    def load_trainable(self, weights: dict[str, Tensor]) -> None:
        """Copies `weights` into the model's trainable weights. Either side may be sharded."""
        for name, weight in self.trainable().items():
            weight.copy_(shard_like(full_tensor(weights[name]), like=weight))


def label_logits(model: Any, family: Family, batch: dict[str, Tensor]) -> Tensor:
    """The logits of transformers' own forward pass, with one row of them for each of the batch's labels."""
    arguments: dict[str, Any] = {name: tensor for name, tensor in batch.items() if name != "labels"}
    width = batch["labels"].shape[1]
    if family.ability == "generate":
        arguments["use_cache"] = False
    if family.is_decoder_only:
        arguments["logits_to_keep"] = width
    logits: Tensor = model(**arguments).logits
    return logits[:, -width:]


def collate(family: Family, inputs: list[list[int]], labels: list[list[int]]) -> dict[str, Tensor]:
    """Inputs and their labels as one padded batch: the model's keyword arguments, and `labels`.

    This is the only place where training adds padding, so that padding never counts in the loss.
    """
    if family.is_decoder_only:
        # Only answers have labels. Padded on the left, they all lie at the end, and nothing else needs logits.
        batch = family.pad_inputs([prompt + answer[:-1] for prompt, answer in zip(inputs, labels, strict=True)])
        positions = (batch["attention_mask"].cumsum(1) - 1).clamp_min(0)
        return batch | {"position_ids": positions, "labels": padded(labels, IGNORED, "left")}

    batch = family.pad_inputs(inputs) | {"labels": padded(labels, IGNORED)}
    if family.is_encoder_decoder:
        start = family.generation_settings["decoder_start_token_id"]
        batch["decoder_input_ids"] = padded([[start, *ids[:-1]] for ids in labels], 0)
    forced = family.generation_settings.get("forced_bos_token_id")
    if family.forces_a_meaningless_token and forced is not None:
        # BART-large predicts its first two tokens alike. Had it learnt the forced one, it would write that twice.
        batch["labels"][batch["labels"][:, 0] == forced, 0] = IGNORED
    return batch
