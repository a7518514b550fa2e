"""The one private operator of PyTorch that gistline calls."""

from typing import cast

import torch
from torch import Tensor


def sampled_product(left: Tensor, right: Tensor, rows: Tensor, columns: Tensor, row_starts: Tensor) -> Tensor:
    """`(left @ right.T)[rows, columns]`, without computing the other entries."""
    backward = torch.ops.aten._embedding_bag_per_sample_weights_backward
    return cast(Tensor, backward(left, right, columns, row_starts[:-1], rows, 0))
