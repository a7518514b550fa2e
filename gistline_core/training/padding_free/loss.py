"""Cross-entropy that is computed in the memory of the logits.

The logits are a step's largest tensor, and torch's own cross-entropy would hold three more of that size.
"""

from typing import Any, cast

import torch
from torch import Tensor

from gistline_core.inference.vocabulary import IGNORED


def summed_cross_entropy(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """The label-smoothed cross-entropy, summed over the labels that are not `IGNORED`. It overwrites `logits`."""
    return cast(Tensor, _CrossEntropy.apply(logits, labels, smoothing))


class _CrossEntropy(torch.autograd.Function):
    """Cross-entropy that turns the logits into log-probabilities, and then into their gradient, in place."""

    @staticmethod
    def forward(context: Any, logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        counted = (labels != IGNORED)[:, None]
        targets = labels.clamp_min(0)[:, None]
        log_probs = torch.log_softmax(logits, -1, out=logits.detach())
        context.save_for_backward(log_probs, targets, counted)
        context.smoothing = smoothing
        scores = log_probs.gather(1, targets)
        if smoothing:
            scores.lerp_(log_probs.mean(1, keepdim=True), smoothing)
        return -scores[counted].sum()

    @staticmethod
    def backward(context: Any, d_loss: Tensor) -> tuple[Tensor, None, None]:
        log_probs, targets, counted = context.saved_tensors
        # The gradient is the predicted distribution minus the smoothed target distribution.
        gradient = log_probs.exp_()
        if context.smoothing:
            gradient -= context.smoothing / gradient.shape[1]
        gradient.scatter_add_(1, targets, gradient.new_full(targets.shape, context.smoothing - 1))
        return gradient.mul_(counted * d_loss), None, None
