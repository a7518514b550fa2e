"""Applies a linear layer that has no bias, with or without a LoRA adapter."""

from typing import Any

import torch
from torch import Tensor, nn

from gistline_core.training.padding_free.dropout import Dropout


def project(layer: Any, states: Tensor) -> Tensor:
    """`layer(states)`, without peft's casts and its slow dropout."""
    if type(layer) is nn.Linear:
        return nn.functional.linear(states, layer.weight)
    down, up, scaling = _adapter(layer)
    low_rank = nn.functional.linear(Dropout(_dropout_rate(layer))(states), down)
    return torch.addmm(nn.functional.linear(states, layer.weight), low_rank, up.T, alpha=scaling)


def is_one_matrix(layer: Any) -> bool:
    """Whether the layer equals a product with one matrix, which `merged_weight` returns.

    It does unless its adapter applies dropout, since the adapter then sees another input than the layer.
    """
    return type(layer) is nn.Linear or not _dropout_rate(layer)


def merged_weight(layer: Any) -> Any:
    """The layer's weight matrix, plus its LoRA update if it has an adapter."""
    if type(layer) is nn.Linear:
        return layer.weight
    down, up, scaling = _adapter(layer)
    with torch.autocast("cpu", enabled=False):
        return torch.addmm(layer.weight, up, down, alpha=scaling)


def _adapter(layer: Any) -> tuple[Tensor, Tensor, float]:
    """A LoRA layer's down-projection matrix, up-projection matrix and scaling factor."""
    return layer.lora_A["default"].weight, layer.lora_B["default"].weight, layer.scaling["default"]


def _dropout_rate(layer: Any) -> float:
    """The dropout rate of a LoRA layer's adapter, or 0 outside training mode."""
    return getattr(layer.lora_dropout["default"], "p", 0.0) if layer.training else 0.0
