"""A ReLU feed-forward layer with sparse matrix products.

A trained T5's ReLU outputs are about 96% zeros. Five of the layer's six products, forward and backward, can skip them.
"""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, linear

from gistline_core.training.padding_free.dropout import Dropout
from gistline_core.training.padding_free.torch_internals import sampled_product

# Above this share of active units, as in an untrained model, dense products are faster.
MAX_ACTIVE_SHARE = 0.15


def relu_feed_forward(states: Tensor, w_in: Tensor, w_out: Tensor, dropout: Dropout) -> Tensor:
    """`w_out @ dropout(relu(w_in @ states))`. The sparse products are in float32 at any precision."""
    hidden = linear(states, w_in)
    hidden_array = hidden.detach().to(w_in.dtype).numpy()
    active = hidden_array > 0
    if np.count_nonzero(active) > MAX_ACTIVE_SHARE * active.size or not hidden.detach().sum().isfinite():
        return linear(dropout(hidden.relu_()), w_out)

    flat_indices = np.flatnonzero(active)
    if dropout.active:
        flat_indices = flat_indices[dropout.keep(torch.Size(flat_indices.shape)).numpy().view(bool)]
    values = torch.from_numpy(hidden_array.ravel()[flat_indices])
    states = states.to(w_in.dtype)
    output = _SparseProducts.apply(states, w_in, w_out, values, torch.from_numpy(flat_indices), dropout.scale)
    return cast(Tensor, output)


class _Pattern:
    """The positions of the non-zero entries of a (tokens, units) matrix, in row order."""

    def __init__(self, flat_indices: Tensor, tokens: int, units: int) -> None:
        self.shape = (tokens, units)
        self.rows, self.columns = flat_indices // units, flat_indices % units
        self.row_starts = torch.searchsorted(self.rows, torch.arange(tokens + 1))

    def times(self, values: Tensor, dense: Tensor) -> Tensor:
        """The product `sparse @ dense`, where the sparse matrix has `values` at this pattern's positions."""
        dense = dense.detach().contiguous()  # a tensor that requires a gradient would take a slow path
        return embedding_bag(self.columns, dense, self.row_starts[:-1], mode="sum", per_sample_weights=values)

    def transposed(self) -> tuple["_Pattern", Tensor]:
        """The transposed pattern, and the permutation that puts this pattern's values into its order."""
        tokens, units = self.shape
        narrow = self.columns.numpy().astype(np.min_scalar_type(units))  # 16 bits get a radix sort
        order = torch.from_numpy(np.argsort(narrow, kind="stable"))
        return _Pattern((self.columns * tokens + self.rows)[order], units, tokens), order

    def sample(self, left: Tensor, right: Tensor) -> Tensor:
        """The entries of `left @ right.T` at this pattern's positions, as a vector."""
        return sampled_product(left, right.contiguous(), self.rows, self.columns, self.row_starts)


class _SparseProducts(torch.autograd.Function):
    """The layer's output from its non-zero activations, with the gradients of its input and of both weights."""

    @staticmethod
    def forward(
        context: Any, states: Tensor, w_in: Tensor, w_out: Tensor, values: Tensor, flat_indices: Tensor, scale: float
    ) -> Tensor:
        context.save_for_backward(states, w_in, w_out, values, flat_indices)
        context.scale = scale
        return _Pattern(flat_indices, len(states), len(w_in)).times(values * scale, w_out.T)

    @staticmethod
    def backward(context: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        states, w_in, w_out, values, flat_indices = context.saved_tensors
        d_output = d_output.contiguous()
        by_token = _Pattern(flat_indices, len(states), len(w_in))
        by_unit, order = by_token.transposed()

        d_values = by_token.sample(d_output, w_out.T) * context.scale
        d_w_out = by_unit.times(values[order] * context.scale, d_output).T
        d_states = by_token.times(d_values, w_in)
        d_w_in = by_unit.times(d_values[order], states)
        return d_states, d_w_in, d_w_out, None, None, None
