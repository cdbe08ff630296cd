"""The output layer and its summed cross-entropy, in one buffer."""

from typing import Any, override

import torch
import torch.nn.functional as F
from torch import Tensor

from jbert_recipes.modeling.losses import loss_sums
from jbert_recipes.modeling.unpadded import ROW_MULTIPLE, OutputLayer, compute_dtype
from jbert_recipes.storage.arrays import IGNORE

_ALIGNMENT = 8  # a GPU's quickest kernels need rows of a multiple of 16 bytes


def output_loss_sums(hidden: Tensor, layer: OutputLayer, targets: Tensor) -> Tensor:
    """Return what `loss_sums(layer(hidden), targets)` does, in less time and memory.

    Args:
        hidden: The output layer's inputs, as (row, hidden).
        layer: The output layer.
        targets: Each row's token id, or `IGNORE`.
    """
    dtype = compute_dtype(hidden)
    # Small probabilities vanish in fp16, and the compiler does its own fusing.
    if dtype == torch.float16 or torch.compiler.is_compiling():
        return loss_sums(layer(hidden), targets)
    loss, correct = _OutputLayerLoss.apply(hidden.to(dtype), layer.weight, layer.bias, targets)
    return torch.stack([loss, correct, (targets != IGNORE).sum()])


class _OutputLayerLoss(torch.autograd.Function):
    """The loss of the output layer. One buffer is its logits, probabilities and then gradient.

    Autograd would hold five tensors of that size, most of them in fp32.
    """

    @staticmethod
    @override
    def forward(
        ctx: Any, hidden: Tensor, weight: Tensor, bias: Tensor, targets: Tensor
    ) -> tuple[Tensor, Tensor]:
        scored = (targets != IGNORE)[:, None]
        targets = targets.clamp(min=0)[:, None]
        with torch.autocast(hidden.device.type, enabled=False):
            weight, bias, ctx.vocab_size = weight.to(hidden.dtype), bias.to(hidden.dtype), len(bias)
            if padding := -len(bias) % _ALIGNMENT:
                weight = F.pad(weight, (0, 0, 0, padding))
                bias = F.pad(bias, (0, padding), value=-torch.inf)
            buffer = F.linear(hidden, weight, bias)
            torch.softmax(buffer, 1, out=buffer)
            probability = buffer.gather(1, targets)
            correct = (scored & (probability == buffer.amax(1, keepdim=True))).sum()
            loss = -(probability.float().clamp(min=torch.finfo().tiny).log() * scored).sum()
            buffer[torch.arange(len(buffer), device=buffer.device), targets[:, 0]] -= 1
        ctx.save_for_backward(hidden, weight, buffer, scored)
        ctx.mark_non_differentiable(correct)
        return loss, correct

    @staticmethod
    @override
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        hidden, weight, error, scored = ctx.saved_tensors
        row_scales = scored * upstream[0]
        # A column of ones makes the bias's gradient part of the weight's product.
        inputs = (F.pad(hidden, (0, ROW_MULTIPLE), value=1.0) * row_scales).to(hidden.dtype)
        gradients = (error.T @ inputs)[: ctx.vocab_size]
        width = hidden.shape[1]
        weight_gradient, bias_gradient = gradients[:, :width].float(), gradients[:, width].float()
        return (error @ weight) * row_scales, weight_gradient, bias_gradient, None
