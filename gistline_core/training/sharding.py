"""PyTorch's FSDP. Tensors are stored whole, so a checkpoint is the same with and without it."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, distribute_tensor
from transformers import GradientCheckpointingLayer


def shard(model: nn.Module, device: str) -> None:
    """Each process keeps its part of the weights, gradients and moments. A layer is whole only while it runs."""
    mesh = init_device_mesh(device, (torch.distributed.get_world_size(),))
    layers = [layer for layer in model.modules() if isinstance(layer, GradientCheckpointingLayer)]
    for unit in (*layers, model):
        fully_shard(unit, mesh=mesh).set_force_sum_reduction_for_comms(device == "cpu")  # gloo cannot average


def whole(tensor: Tensor) -> Tensor:
    """All processes must call it."""
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def gathered(tensors: dict[Any, Any], keep: bool) -> dict[Any, Any]:
    """Whole, and in main memory, for the one process that is to `keep` them. All must call it."""
    kept = {}
    for name, value in tensors.items():
        value = gathered(value, keep) if isinstance(value, dict) else value
        if isinstance(value, Tensor):
            value = whole(value).cpu()
        if keep:
            kept[name] = value
    return kept


def part_of(tensor: Tensor, like: Tensor) -> Tensor:
    """This process's part of a whole tensor, if `like` is sharded and has its shape."""
    if not isinstance(like, DTensor) or tensor.shape != like.shape:
        return tensor
    return distribute_tensor(tensor, like.device_mesh, like.placements, src_data_rank=None)
