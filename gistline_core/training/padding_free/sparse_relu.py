"""A trained T5's ReLUs are about 96% zeros, so five of a feed-forward layer's six products can skip them."""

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
    numbers = hidden.detach().to(w_in.dtype).numpy()
    active = numbers > 0
    if np.count_nonzero(active) > MAX_ACTIVE_SHARE * active.size or not hidden.detach().sum().isfinite():
        return linear(dropout(hidden.relu_()), w_out)
    places = np.flatnonzero(active)
    if dropout.active:
        places = places[dropout.keep(torch.Size(places.shape)).numpy().view(bool)]
    values, states = torch.from_numpy(numbers.ravel()[places]), states.to(w_in.dtype)
    return cast(Tensor, _SparseProducts.apply(states, w_in, w_out, values, torch.from_numpy(places), dropout.scale))


class _Pattern:
    """Where a (tokens, units) matrix is not zero, with the entries in row order."""

    def __init__(self, places: Tensor, tokens: int, units: int) -> None:
        self.shape = (tokens, units)
        self.rows, self.columns = places // units, places % units
        self.row_starts = torch.searchsorted(self.rows, torch.arange(tokens + 1))

    def times(self, values: Tensor, dense: Tensor) -> Tensor:
        dense = dense.detach().contiguous()  # one that wants a gradient would take a slow path
        return embedding_bag(self.columns, dense, self.row_starts[:-1], mode="sum", per_sample_weights=values)

    def transposed(self) -> tuple["_Pattern", Tensor]:
        """The transposed pattern, and the order in which it has the entries."""
        tokens, units = self.shape
        narrow = self.columns.numpy().astype(np.min_scalar_type(units))  # 16 bits get a radix sort
        order = torch.from_numpy(np.argsort(narrow, kind="stable"))
        return _Pattern((self.columns * tokens + self.rows)[order], units, tokens), order

    def sample(self, left: Tensor, right: Tensor) -> Tensor:
        """The entries of `left @ right.T` at this pattern."""
        return sampled_product(left, right.contiguous(), self.rows, self.columns, self.row_starts)


class _SparseProducts(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, states: Tensor, w_in: Tensor, w_out: Tensor, values: Tensor, places: Tensor, scale: float
    ) -> Tensor:
        context.save_for_backward(states, w_in, w_out, values, places)
        context.scale = scale
        return _Pattern(places, len(states), len(w_in)).times(values * scale, w_out.T)

    @staticmethod
    def backward(context: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        states, w_in, w_out, values, places = context.saved_tensors
        by_token, d_output = _Pattern(places, len(states), len(w_in)), d_output.contiguous()
        by_unit, order = by_token.transposed()
        d_values = by_token.sample(d_output, w_out.T) * context.scale
        d_w_out = by_unit.times(values[order] * context.scale, d_output).T
        return by_token.times(d_values, w_in), by_unit.times(d_values[order], states), d_w_out, None, None, None
