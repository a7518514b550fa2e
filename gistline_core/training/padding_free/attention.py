"""Attention over concatenated sequences, one sequence at a time so that its scores stay in the cache."""

from collections.abc import Iterator
from typing import Any, cast

import torch
from torch import Tensor

from gistline_core.training.padding_free.dropout import Dropout

SequenceLengths = tuple[list[int], list[int]]
"""The number of queries in each sequence, and the number of keys in each."""


def attend(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, lengths: SequenceLengths, dropout: Dropout
) -> Tensor:
    """The output of unscaled attention within each sequence. Inputs and output are (tokens, heads, width).

    The top left corner of `bias` is added to each sequence's scores.
    """
    return cast(Tensor, _Attention.apply(query, key, value, bias, lengths, dropout))


def _sequences(lengths: list[int], *tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """For each sequence, a tuple with its part of each tensor, as a (heads, length, width) view."""
    return zip(*(tensor.transpose(0, 1).split(lengths, dim=1) for tensor in tensors), strict=True)


class _Attention(torch.autograd.Function):
    """Attention with a hand-written gradient, which saves one table of weights per sequence, not autograd's three.

    The table also holds the dropout mask: a dropped weight is stored negated.
    """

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
        query_lengths, key_lengths = lengths
        output = torch.empty_like(query)
        tables = []
        pairs = zip(_sequences(query_lengths, query, output), _sequences(key_lengths, key, value), strict=True)
        for (queries, outputs), (keys, values) in pairs:
            scores = queries @ keys.mT
            if bias is not None:
                scores += bias[:, : scores.shape[1], : scores.shape[2]]
            weights = kept = torch.softmax(scores, -1)
            if dropout.active:
                # The mask minus 0.5 is negative where a weight is dropped. The memory of `scores` is reused.
                weights.copysign_(scores.copy_(dropout.keep(scores.shape)).sub_(0.5))
                kept = torch.clamp_min(weights, 0, out=scores)
            torch.mul(kept @ values, dropout.scale, out=outputs)
            tables.append(weights)

        context.save_for_backward(query, key, value, output, *tables)
        context.lengths = lengths
        context.scale = dropout.scale
        context.bias_shape = bias.shape if bias is not None and bias.requires_grad else None
        return output

    @staticmethod
    def backward(context: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        query, key, value, output, *tables = context.saved_tensors
        d_query, d_key, d_value = map(torch.empty_like, (query, key, value))
        d_bias = query.new_zeros(context.bias_shape) if context.bias_shape else None
        row_sums = (d_output * output).sum(-1, keepdim=True)  # what softmax's gradient subtracts from each row

        query_lengths, key_lengths = context.lengths
        by_query = _sequences(query_lengths, query, d_query, d_output * context.scale, row_sums)
        by_key = _sequences(key_lengths, key, value, d_key, d_value)
        for weights, query_side, key_side in zip(tables, by_query, by_key, strict=True):
            queries, d_queries, d_outputs, sums = query_side
            keys, values, d_keys, d_values = key_side
            kept = weights.clamp_min(0)
            d_values.copy_(kept.mT @ d_outputs)
            # Softmax's gradient needs the weights before dropout, which are the table's absolute values.
            d_scores = (d_outputs @ values.mT).mul_(kept).addcmul_(torch.abs(weights, out=kept), sums, value=-1)
            d_queries.copy_(d_scores @ keys)
            d_keys.copy_(d_scores.mT @ queries)
            if d_bias is not None:
                d_bias[:, : d_scores.shape[1], : d_scores.shape[2]] += d_scores
        return d_query, d_key, d_value, d_bias, None, None
