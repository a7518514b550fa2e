"""T5's forward pass over a batch's concatenated tokens, so that linear layers, head and loss see no padding."""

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
    """Whether the padding-free forward pass can run this model family with the installed transformers.

    The pass reads the model's layers by name, so it runs only where their meaning is known.
    """
    return family.has_t5_layers and transformers.__version__.startswith("5.")


def packed_logits(model: Any, batch: dict[str, Tensor], recompute: bool = False) -> tuple[Tensor, Tensor]:
    """The logits and labels of the batch's real target tokens. `recompute` is gradient checkpointing."""
    in_source = batch["attention_mask"].bool()
    in_target = batch["labels"] != IGNORED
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
    """Runs T5's layers on concatenated sequences, with the weights of the transformers modules that it is given."""

    def __init__(self, config: Any, dropout: Dropout, recompute: bool) -> None:
        self.config = config
        self.dropout = dropout
        self.recompute = recompute

    def stack(self, stack: Any, states: Tensor, lengths: SequenceLengths, memory: Tensor | None = None) -> Tensor:
        """The final hidden states of the encoder, or of the decoder if `memory` is the encoder's output."""
        bias = _position_bias(stack.block[0].layer[0].SelfAttention, max(lengths[0]), causal=memory is not None)
        states = self.dropout(states)
        for block in stack.block:
            arguments = (block.layer, states, bias, lengths, memory)
            if self.recompute:
                states = checkpoint(self.block, *arguments, use_reentrant=False)
            else:
                states = self.block(*arguments)
        return self.dropout(_norm(stack.final_layer_norm, states))

    def block(
        self, layers: Any, states: Tensor, bias: Tensor, lengths: SequenceLengths, memory: Tensor | None
    ) -> Tensor:
        """The hidden states after one block: self-attention, cross-attention to any `memory`, and feed-forward."""
        normed = _norm(layers[0].layer_norm, states)
        update = self.attention(layers[0].SelfAttention, normed, normed, bias, (lengths[0], lengths[0]))
        states = self.dropout.add(states, update)
        if memory is not None:
            normed = _norm(layers[1].layer_norm, states)
            update = self.attention(layers[1].EncDecAttention, normed, memory, None, lengths)
            states = self.dropout.add(states, update)
        return self.feed_forward(layers[-1], states)

    def attention(
        self, layer: Any, states: Tensor, memory: Tensor, bias: Tensor | None, lengths: SequenceLengths
    ) -> Tensor:
        """An attention layer's output, without the residual. `states` give the queries, `memory` keys and values."""
        heads = (self.config.num_heads, self.config.d_kv)
        parts = (project(layer.q, states), project(layer.k, memory), project(layer.v, memory))
        with torch.autocast("cpu", enabled=False):  # T5 does not scale its scores, which are too large for bf16
            query, key, value = (part.float().unflatten(1, heads) for part in parts)
            attended = attend(query, key, value, bias, lengths, self.dropout)
        return project(layer.o, _in_matmul_precision(attended.flatten(1)))

    def feed_forward(self, layer: Any, states: Tensor) -> Tensor:
        """The hidden states after a feed-forward layer, with its norm and its residual connection."""
        dense = layer.DenseReluDense
        normed = _norm(layer.layer_norm, states)
        if self.config.feed_forward_proj == "relu" and is_one_matrix(dense.wi) and is_one_matrix(dense.wo):
            update = relu_feed_forward(normed, merged_weight(dense.wi), merged_weight(dense.wo), self.dropout)
            return self.dropout.add(states, update)

        if not self.config.is_gated_act:
            hidden = dense.act(project(dense.wi, normed))
        elif self.config.dense_act_fn == "gelu_new":  # transformers spells this out in eight operations
            hidden = functional.gelu(project(dense.wi_0, normed), approximate="tanh") * project(dense.wi_1, normed)
        else:
            hidden = dense.act(project(dense.wi_0, normed)) * project(dense.wi_1, normed)
        return self.dropout.add(states, project(dense.wo, self.dropout(hidden)))


def _norm(layer: Any, states: Tensor) -> Tensor:
    """The layer's RMS norm of `states`, in the precision of the matrix products.

    Only matrix products read the result, so it is cast once for all of them.
    """
    return _in_matmul_precision(functional.rms_norm(states, states.shape[-1:], layer.weight, layer.variance_epsilon))


def _in_matmul_precision(tensor: Tensor) -> Tensor:
    """The tensor in bf16 if autocast is on, and otherwise unchanged."""
    return tensor.bfloat16() if torch.is_autocast_enabled("cpu") else tensor


def _position_bias(attention: Any, length: int, causal: bool) -> Tensor:
    """T5's relative position bias, as (heads, length, length). With `causal`, later positions get minus infinity.

    The bias depends only on the distance, so its first column and first row give all of it.
    """
    behind = attention.compute_bias(length, 1)[0, :, :, 0].flip(1)
    ahead = attention.compute_bias(1, length)[0, :, 0, 1:]
    by_distance = torch.cat([behind, torch.full_like(ahead, -torch.inf) if causal else ahead], dim=1)
    return by_distance.unfold(1, length, 1).flip(1)
