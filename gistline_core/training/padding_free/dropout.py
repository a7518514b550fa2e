"""Dropout from bulk 16-bit random numbers: torch's Bernoulli sampling is slow on the CPU."""

import math
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

_LEVELS = 1 << 16
_NUMBERS_PER_DRAW = 4  # each raw draw has 64 bits


class Dropout:
    """Dropout at a rate that is rounded to a multiple of 1/65,536. Kept values are multiplied by `scale`."""

    def __init__(self, rate: float) -> None:
        dropped_levels = min(round(rate * _LEVELS), _LEVELS - 1)
        self.active = dropped_levels > 0
        self.scale = _LEVELS / (_LEVELS - dropped_levels)
        self._threshold = dropped_levels

    def keep(self, shape: torch.Size) -> Tensor:
        """A random uint8 mask of this shape, with 1 where a value is kept and 0 where it is dropped.

        The mask is seeded from torch's generator, so that resuming and gradient checkpointing repeat it.
        """
        count = math.prod(shape)
        seed = int(torch.randint(1 << 62, ()))
        draws = np.random.SFC64(seed).random_raw(math.ceil(count / _NUMBERS_PER_DRAW))
        is_kept = draws.view(np.uint16)[:count] >= self._threshold
        return torch.from_numpy(is_kept.view(np.uint8)).view(shape)

    def __call__(self, states: Tensor) -> Tensor:
        if not self.active:
            return states
        return cast(Tensor, _Masked.apply(states, self.keep(states.shape), self.scale))

    def add(self, residual: Tensor, update: Tensor) -> Tensor:
        """`residual + dropout(update)`, as a new tensor."""
        if not self.active:
            return residual + update
        return self(update.to(residual.dtype)).add_(residual)


class _Masked(torch.autograd.Function):
    """Multiplies by a mask and a scale, and saves only the mask's bytes for the backward pass."""

    @staticmethod
    def forward(context: Any, states: Tensor, keep: Tensor, scale: float) -> Tensor:
        context.save_for_backward(keep)
        context.scale = scale
        return keep.to(states.dtype).mul_(scale).mul_(states)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (keep,) = context.saved_tensors
        return keep.to(gradient.dtype).mul_(context.scale).mul_(gradient), None, None
