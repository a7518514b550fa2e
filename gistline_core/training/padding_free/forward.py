"""The batch's tokens are concatenated, so the linear layers, the output head and the loss see no padding."""

from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from gistline_core.inference.families.family import Family
from gistline_core.inference.vocabulary import IGNORED
from gistline_core.training.padding_free.attention import SequenceLengths, attend
from gistline_core.training.padding_free.dropout import Dropout
from gistline_core.training.padding_free.linear import is_one_matrix, merged_weight, project
from gistline_core.training.padding_free.sparse_relu import relu_feed_forward


def is_supported(family: Family) -> bool:
    """This pass reads the model's layers by name, so it runs only where their meaning is known."""
    return family.has_t5_layers and transformers.__version__.startswith("5.")


def packed_logits(model: Any, batch: dict[str, Tensor], recompute: bool = False) -> tuple[Tensor, Tensor]:
    """The logits and labels of the batch's real target tokens. `recompute` is gradient checkpointing."""
    in_source, in_target = batch["attention_mask"].bool(), batch["labels"] != IGNORED
    in_target[:, 0] = True  # a filler row has no labels, but every sequence needs a query
    source_lengths, target_lengths = in_source.sum(1).tolist(), in_target.sum(1).tolist()
    ids = torch.cat([batch["input_ids"][in_source], batch["decoder_input_ids"][in_target]])
    sources, targets = model.get_input_embeddings()(ids).split([sum(source_lengths), sum(target_lengths)])

    layers = _Layers(model.config, Dropout(model.config.dropout_rate if model.training else 0.0), recompute)
    memory = layers.stack(model.encoder, sources, (source_lengths, source_lengths))
    states = layers.stack(model.decoder, targets, (target_lengths, source_lengths), memory)
    if getattr(model.config, "scale_decoder_outputs", False):
        states = states * model.config.d_model**-0.5
    return model.lm_head(states), batch["labels"][in_target]


class _Layers:
    def __init__(self, config: Any, dropout: Dropout, recompute: bool) -> None:
        self.config, self.dropout, self.recompute = config, dropout, recompute

    def stack(self, stack: Any, states: Tensor, lengths: SequenceLengths, memory: Tensor | None = None) -> Tensor:
        """The encoder, or with the encoder's output as `memory` the decoder."""
        bias = _position_bias(stack.block[0].layer[0].SelfAttention, max(lengths[0]), causal=memory is not None)
        states = self.dropout(states)
        for block in stack.block:
            arguments = (block.layer, states, bias, lengths, memory)
            states = (
                checkpoint(self.block, *arguments, use_reentrant=False) if self.recompute else self.block(*arguments)
            )
        return self.dropout(_norm(stack.final_layer_norm, states))

    def block(
        self, layers: Any, states: Tensor, bias: Tensor, lengths: SequenceLengths, memory: Tensor | None
    ) -> Tensor:
        normed = _norm(layers[0].layer_norm, states)
        update = self.attention(layers[0].SelfAttention, normed, normed, bias, (lengths[0], lengths[0]))
        states = self.dropout.add(states, update)
        if memory is not None:
            update = self.attention(
                layers[1].EncDecAttention, _norm(layers[1].layer_norm, states), memory, None, lengths
            )
            states = self.dropout.add(states, update)
        return self.feed_forward(layers[-1], states)

    def attention(
        self, layer: Any, states: Tensor, memory: Tensor, bias: Tensor | None, lengths: SequenceLengths
    ) -> Tensor:
        heads = (self.config.num_heads, self.config.d_kv)
        parts = (project(layer.q, states), project(layer.k, memory), project(layer.v, memory))
        with torch.autocast("cpu", enabled=False):  # T5 does not scale its scores, which are too large for bf16
            query, key, value = (part.float().unflatten(1, heads) for part in parts)
            attended = attend(query, key, value, bias, lengths, self.dropout)
        return project(layer.o, _for_products(attended.flatten(1)))

    def feed_forward(self, layer: Any, states: Tensor) -> Tensor:
        dense, normed = layer.DenseReluDense, _norm(layer.layer_norm, states)
        if self.config.feed_forward_proj == "relu" and is_one_matrix(dense.wi) and is_one_matrix(dense.wo):
            return self.dropout.add(
                states, relu_feed_forward(normed, merged_weight(dense.wi), merged_weight(dense.wo), self.dropout)
            )
        if not self.config.is_gated_act:
            hidden = dense.act(project(dense.wi, normed))
        elif self.config.dense_act_fn == "gelu_new":  # transformers spells this out in eight operations
            hidden = functional.gelu(project(dense.wi_0, normed), approximate="tanh") * project(dense.wi_1, normed)
        else:
            hidden = dense.act(project(dense.wi_0, normed)) * project(dense.wi_1, normed)
        return self.dropout.add(states, project(dense.wo, self.dropout(hidden)))


def _norm(layer: Any, states: Tensor) -> Tensor:
    """Only matrix products read it, so it is cast once for all of them."""
    return _for_products(functional.rms_norm(states, states.shape[-1:], layer.weight, layer.variance_epsilon))


def _for_products(tensor: Tensor) -> Tensor:
    return tensor.bfloat16() if torch.is_autocast_enabled("cpu") else tensor


def _position_bias(attention: Any, length: int, causal: bool) -> Tensor:
    """(heads, length, length). It depends only on distance, so the last and first rows give all of it."""
    behind = attention.compute_bias(length, 1)[0, :, :, 0].flip(1)
    ahead = attention.compute_bias(1, length)[0, :, 0, 1:]
    by_distance = torch.cat([behind, torch.full_like(ahead, -torch.inf) if causal else ahead], dim=1)
    return by_distance.unfold(1, length, 1).flip(1)
