"""Attention over concatenated sequences, one sequence at a time so that its scores stay in the cache."""

from collections.abc import Iterator
from typing import Any, cast

import torch
from torch import Tensor

from gistline_core.training.padding_free.dropout import Dropout

SequenceLengths = tuple[list[int], list[int]]
"""Of each sequence's queries, and of its keys."""


def attend(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, lengths: SequenceLengths, dropout: Dropout
) -> Tensor:
    """Takes and returns (tokens, heads, width). Each sequence adds the top left corner of `bias`."""
    return cast(Tensor, _Attention.apply(query, key, value, bias, lengths, dropout))


def _sequences(lengths: list[int], *tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    return zip(*(tensor.transpose(0, 1).split(lengths, dim=1) for tensor in tensors), strict=True)


class _Attention(torch.autograd.Function):
    """Keeps one table a sequence where autograd would keep three: a dropped weight is stored negated."""

    @staticmethod
    def forward(
        context: Any,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        bias: Tensor | None,
        lengths: SequenceLengths,
        dropout: Dropout,
    ) -> Tensor:
        output, tables = torch.empty_like(query), []
        pairs = zip(_sequences(lengths[0], query, output), _sequences(lengths[1], key, value), strict=True)
        for (queries, outputs), (keys, values) in pairs:
            scores = queries @ keys.mT
            if bias is not None:
                scores += bias[:, : scores.shape[1], : scores.shape[2]]
            weights = kept = torch.softmax(scores, -1)
            if dropout.active:
                weights.copysign_(scores.copy_(dropout.keep(scores.shape)).sub_(0.5))
                kept = torch.clamp_min(weights, 0, out=scores)
            torch.mul(kept @ values, dropout.scale, out=outputs)
            tables.append(weights)
        context.save_for_backward(query, key, value, output, *tables)
        context.lengths, context.scale = lengths, dropout.scale
        context.bias_shape = bias.shape if bias is not None and bias.requires_grad else None
        return output

    @staticmethod
    def backward(context: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        query, key, value, output, *tables = context.saved_tensors
        d_query, d_key, d_value = map(torch.empty_like, (query, key, value))
        d_bias = query.new_zeros(context.bias_shape) if context.bias_shape else None
        row_sums = (d_output * output).sum(-1, keepdim=True)  # what softmax's gradient subtracts from each row
        by_query = _sequences(context.lengths[0], query, d_query, d_output * context.scale, row_sums)
        by_key = _sequences(context.lengths[1], key, value, d_key, d_value)
        for weights, query_side, key_side in zip(tables, by_query, by_key, strict=True):
            queries, d_queries, d_outputs, sums = query_side
            keys, values, d_keys, d_values = key_side
            kept = weights.clamp_min(0)
            d_values.copy_(kept.mT @ d_outputs)
            d_scores = (d_outputs @ values.mT).mul_(kept).addcmul_(torch.abs(weights, out=kept), sums, value=-1)
            d_queries.copy_(d_scores @ keys)
            d_keys.copy_(d_scores.mT @ queries)
            if d_bias is not None:
                d_bias[:, : d_scores.shape[1], : d_scores.shape[2]] += d_scores
        return d_query, d_key, d_value, d_bias, None, None
