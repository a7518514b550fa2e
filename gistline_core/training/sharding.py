"""Sharding with PyTorch's FSDP. Tensors are stored whole, so a checkpoint is the same with and without sharding."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, distribute_tensor
from transformers import GradientCheckpointingLayer


def shard(model: nn.Module, device: str) -> None:
    """Shards the model in place, so that each process keeps only its part of the weights, gradients and moments.

    A layer is whole only while it runs. LayerDrop is turned off, since all processes must run the same layers.
    """
    for module in model.modules():
        if hasattr(module, "layerdrop"):
            vars(module)["layerdrop"] = 0.0
    mesh = init_device_mesh(device, (torch.distributed.get_world_size(),))
    layers = [layer for layer in model.modules() if isinstance(layer, GradientCheckpointingLayer)]
    for unit in (*layers, model):
        fully_shard(unit, mesh=mesh).set_force_sum_reduction_for_comms(device == "cpu")  # gloo cannot average


def full_tensor(tensor: Tensor) -> Tensor:
    """The whole of a sharded tensor, or an unsharded tensor as it is. All processes must call this function."""
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def gather_state(state: dict[Any, Any], keep: bool) -> dict[Any, Any]:
    """A nested state dict with each tensor whole and on the CPU. Empty unless `keep` is true.

    All processes must call this function, although only one needs to keep the result.
    """
    gathered = {}
    for name, value in state.items():
        if isinstance(value, dict):
            value = gather_state(value, keep)
        elif isinstance(value, Tensor):
            value = full_tensor(value).cpu()
        if keep:
            gathered[name] = value
    return gathered


def shard_like(tensor: Tensor, like: Tensor) -> Tensor:
    """This process's shard of a whole tensor if `like` is sharded and has the same shape, or else the tensor itself."""
    if not isinstance(like, DTensor) or tensor.shape != like.shape:
        return tensor
    return distribute_tensor(tensor, like.device_mesh, like.placements, src_data_rank=None)
