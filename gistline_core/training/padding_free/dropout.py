"""Dropout from bulk 16-bit random numbers: torch's Bernoulli sampling is slow on the CPU."""

import math
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

_LEVELS = 1 << 16


class Dropout:
    def __init__(self, rate: float) -> None:
        dropped_levels = min(round(rate * _LEVELS), _LEVELS - 1)
        self.active = dropped_levels > 0
        self.scale = _LEVELS / (_LEVELS - dropped_levels)
        self._threshold = dropped_levels

    def keep(self, shape: torch.Size) -> Tensor:
        """Ones and zeros, a byte each. Seeded from torch's generator, so resuming and recomputing repeat it."""
        count = math.prod(shape)
        bits = np.random.SFC64(int(torch.randint(1 << 62, ()))).random_raw(-(-count // 4))
        return torch.from_numpy((bits.view(np.uint16)[:count] >= self._threshold).view(np.uint8)).view(shape)

    def __call__(self, states: Tensor) -> Tensor:
        if not self.active:
            return states
        return cast(Tensor, _Masked.apply(states, self.keep(states.shape), self.scale))

    def add(self, residual: Tensor, update: Tensor) -> Tensor:
        return self(update.to(residual.dtype)).add_(residual) if self.active else residual + update


class _Masked(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, states: Tensor, keep: Tensor, scale: float) -> Tensor:
        context.save_for_backward(keep)
        context.scale = scale
        return keep.to(states.dtype).mul_(scale).mul_(states)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (keep,) = context.saved_tensors
        return keep.to(gradient.dtype).mul_(context.scale).mul_(gradient), None, None
