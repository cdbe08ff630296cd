"""The output layer and its summed cross-entropy, in one buffer."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from jbert_recipes.modeling.losses import loss_sums
from jbert_recipes.modeling.unpadded import ROW_MULTIPLE, OutputLayer, compute_dtype
from jbert_recipes.storage.arrays import IGNORE

_ALIGNMENT = 8  # a GPU's quickest kernels need rows of a multiple of 16 bytes


def output_loss_sums(hidden: Tensor, layer: OutputLayer, targets: Tensor) -> Tensor:
    """What `tally(layer(hidden), targets)` gives."""
    dtype = compute_dtype(hidden)
    # Small probabilities vanish in fp16, and the compiler does its own fusing.
    if dtype == torch.float16 or torch.compiler.is_compiling():
        return loss_sums(layer(hidden), targets)
    loss, right = _OutputLayerLoss.apply(hidden.to(dtype), layer.weight, layer.bias, targets)
    return torch.stack([loss, right, (targets != IGNORE).sum()])


class _OutputLayerLoss(torch.autograd.Function):
    """The logits become the probabilities and then their own gradient.

    Autograd would hold five tensors of that size, most of them in fp32.
    """

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, weight: Tensor, bias: Tensor, targets: Tensor
    ) -> tuple[Tensor, Tensor]:
        scored = (targets != IGNORE)[:, None]
        targets = targets.clamp(min=0)[:, None]
        with torch.autocast(hidden.device.type, enabled=False):
            weight, bias, ctx.entries = weight.to(hidden.dtype), bias.to(hidden.dtype), len(bias)
            if spare := -len(bias) % _ALIGNMENT:
                weight = F.pad(weight, (0, 0, 0, spare))
                bias = F.pad(bias, (0, spare), value=-torch.inf)
            buffer = F.linear(hidden, weight, bias)
            torch.softmax(buffer, 1, out=buffer)
            chance = buffer.gather(1, targets)
            right = (scored & (chance == buffer.amax(1, keepdim=True))).sum()
            loss = -(chance.float().clamp(min=torch.finfo().tiny).log() * scored).sum()
            buffer[torch.arange(len(buffer), device=buffer.device), targets[:, 0]] -= 1
        ctx.save_for_backward(hidden, weight, buffer, scored)
        ctx.mark_non_differentiable(right)
        return loss, right

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        hidden, weight, error, scored = ctx.saved_tensors
        share = scored * upstream[0]
        # A column of ones makes the bias's gradient part of the weight's product.
        inputs = (F.pad(hidden, (0, ROW_MULTIPLE), value=1.0) * share).to(hidden.dtype)
        both = (error.T @ inputs)[: ctx.entries]
        width = hidden.shape[1]
        return (error @ weight) * share, both[:, :width].float(), both[:, width].float(), None
