"""LAMB as NVIDIA's BERT has it, which JLBERT used.

Other implementations clamp the trust ratio or leave out the bias correction, and so take steps
of another size. Trainer clips the gradient's global norm beforehand, to 1 by default.
"""

from typing import Any, override

import torch

from jbert_recipes.training.optim.overflow import clear_overflow


class Lamb(torch.optim.Optimizer):
    """The LAMB optimiser. Groups with `trust=False`, for biases and LayerNorm, take Adam's step."""

    _step_supports_amp_scaling = True

    def __init__(
        self,
        groups: list[dict[str, Any]],
        lr: float,
        betas: tuple[float, float],
        eps: float,
        weight_decay: float,
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        super().__init__(groups, defaults | {"trust": True, "step": 0})

    def restart(self) -> None:
        """Count steps from zero again, and keep the moments."""
        for group in self.param_groups:
            group["step"] = 0

    @torch.no_grad()
    @override
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if weights := [weight for weight in group["params"] if weight.grad is not None]:
                self._step(group, weights)

    def _step(self, group: dict[str, Any], weights: list[Any]) -> None:
        for weight in weights:
            if not (state := self.state[weight]):
                state.update(mean=torch.zeros_like(weight), square=torch.zeros_like(weight))
        gradients = [weight.grad for weight in weights]
        means, squares = ([self.state[w][name] for w in weights] for name in ("mean", "square"))
        beta1, beta2 = group["betas"]
        is_taken = clear_overflow(self, gradients, means)
        torch._foreach_lerp_(means, gradients, 1 - beta1)
        if is_taken is None:
            step = group["step"] = group["step"] + 1
            torch._foreach_mul_(squares, beta2)
        else:  # the count of steps then stays on the device too
            group["step"] = group["step"] + is_taken
            step = group["step"].clamp(min=1)
            torch._foreach_mul_(squares, beta2**is_taken)
            torch._foreach_mul_(gradients, is_taken)
        torch._foreach_addcmul_(squares, gradients, gradients, 1 - beta2)

        denominators = torch._foreach_div(squares, 1 - beta2**step)
        torch._foreach_sqrt_(denominators)
        torch._foreach_add_(denominators, group["eps"])
        updates = torch._foreach_div(means, denominators)
        torch._foreach_div_(updates, 1 - beta1**step)
        torch._foreach_add_(updates, weights, alpha=group["weight_decay"])
        if group["trust"]:
            weight_norms, update_norms = (
                torch.stack(torch._foreach_norm(tensors)) for tensors in (weights, updates)
            )
            ratios = torch.where(
                (weight_norms > 0) & (update_norms > 0), weight_norms / update_norms, 1.0
            )
            torch._foreach_mul_(updates, ratios.unbind())
        if is_taken is not None:
            torch._foreach_mul_(updates, is_taken)
        torch._foreach_add_(weights, updates, alpha=-group["lr"])
