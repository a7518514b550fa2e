"""Cross-entropy in the logits' own memory. torch's would hold three more tensors of that size, a step's largest."""

from typing import Any, cast

import torch
from torch import Tensor

from gistline_core.inference.vocabulary import IGNORED


def summed_cross_entropy(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """Overwrites `logits`."""
    return cast(Tensor, _CrossEntropy.apply(logits, labels, smoothing))


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        counted, answers = (labels != IGNORED)[:, None], labels.clamp_min(0)[:, None]
        log_chances = torch.log_softmax(logits, -1, out=logits.detach())
        context.save_for_backward(log_chances, answers, counted)
        context.smoothing = smoothing
        scores = log_chances.gather(1, answers)
        if smoothing:
            scores.lerp_(log_chances.mean(1, keepdim=True), smoothing)
        return -scores[counted].sum()

    @staticmethod
    def backward(context: Any, d_loss: Tensor) -> tuple[Tensor, None, None]:
        log_chances, answers, counted = context.saved_tensors
        gradient = log_chances.exp_()
        if context.smoothing:
            gradient -= context.smoothing / gradient.shape[1]
        gradient.scatter_add_(1, answers, gradient.new_full(answers.shape, context.smoothing - 1))
        return gradient.mul_(counted * d_loss), None, None
