"""A linear layer, which may have LoRA's adapters."""

from typing import Any

import torch
from torch import Tensor, nn

from gistline_core.training.padding_free.dropout import Dropout


def project(layer: Any, states: Tensor) -> Tensor:
    """`layer(states)`, without peft's casts and its slow dropout."""
    if type(layer) is nn.Linear:
        return nn.functional.linear(states, layer.weight)
    down, up, scaling = _adapter(layer)
    narrow = nn.functional.linear(Dropout(_dropout_rate(layer))(states), down)
    return torch.addmm(nn.functional.linear(states, layer.weight), narrow, up.T, alpha=scaling)


def is_one_matrix(layer: Any) -> bool:
    """An adapter with dropout sees another input than the layer does."""
    return type(layer) is nn.Linear or not _dropout_rate(layer)


def merged_weight(layer: Any) -> Any:
    if type(layer) is nn.Linear:
        return layer.weight
    down, up, scaling = _adapter(layer)
    with torch.autocast("cpu", enabled=False):
        return torch.addmm(layer.weight, up, down, alpha=scaling)


def _adapter(layer: Any) -> tuple[Tensor, Tensor, float]:
    return layer.lora_A["default"].weight, layer.lora_B["default"].weight, layer.scaling["default"]


def _dropout_rate(layer: Any) -> float:
    return getattr(layer.lora_dropout["default"], "p", 0.0) if layer.training else 0.0
