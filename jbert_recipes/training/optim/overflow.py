"""Skipping a step whose fp16 gradients have overflowed, without the host asking whether they have.

torch's loss scaler reads that flag, and so waits for the device, unless the optimiser sets
`_step_supports_amp_scaling`. It then puts `found_inf` and `grad_scale` on the optimiser instead.
"""

import torch
from torch import Tensor


def clear_overflow(
    optimizer: torch.optim.Optimizer, gradients: list[Tensor], averages: list[Tensor]
) -> Tensor | None:
    """If the step overflowed, replace the gradients by their running averages, which then stay.

    Args:
        optimizer: Has the loss scaler's flag, and its scale.
        gradients: Are unscaled or replaced, in place.
        averages: The running average of each gradient.

    Returns:
        A scalar on the device to multiply the update by: 0 if it overflowed, and otherwise 1. None
        where there is no loss scaler.
    """
    found: Tensor | None = getattr(optimizer, "found_inf", None)
    if found is None:
        return None
    if (scale := getattr(optimizer, "grad_scale", None)) is not None:  # None after clipping
        torch._foreach_div_(gradients, scale)
    overflowed = found > 0
    for gradient, average in zip(gradients, averages, strict=True):
        torch.where(overflowed, average, gradient, out=gradient)
    return (~overflowed).float()
