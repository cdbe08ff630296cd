"""Muon for the hidden matrices and AdamW for the rest, as one optimiser with one state."""

from collections import defaultdict
from typing import Any, override

import torch
from torch import Tensor

from jbert_recipes.training.optim.overflow import clear_overflow

# The quintic whose iteration drives every singular value towards one (Jordan et al., 2024).
_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5


class MuonAdamW(torch.optim.AdamW):
    """AdamW, except in parameter groups that have `muon=True`.

    `torch.optim.Muon` takes the same steps, but one matrix at a time and always in bf16, which
    is many times slower than fp32 on a processor without it.
    """

    def __init__(self, groups: list[dict[str, Any]], dtype: torch.dtype, **adamw: Any) -> None:
        super().__init__(groups, fused=True, **adamw)
        self.dtype = dtype

    def _accelerator_graph_capture_health_check(self) -> None:
        """AdamW would ask the driver at each step if a CUDA graph is being captured. None is."""

    @torch.no_grad()
    @override
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if group.get("muon"):
                self._muon_step(group)
        super().step()

    def _muon_step(self, group: dict[str, Any]) -> None:
        by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:
                by_shape[matrix.shape].append(matrix)
                if not (state := self.state[matrix]):
                    # AdamW's `load_state_dict` expects a step count in every state.
                    state.update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))

        for shape, matrices in by_shape.items():
            gradients: list[Any] = [matrix.grad for matrix in matrices]
            momenta = [self.state[matrix]["momentum"] for matrix in matrices]
            is_taken = clear_overflow(self, gradients, momenta)
            torch._foreach_lerp_(momenta, gradients, 1 - group["momentum"])
            torch._foreach_lerp_(gradients, momenta, group["momentum"])
            updates = _orthogonalise(torch.stack(gradients).to(self.dtype))
            # This scale gives the update AdamW's usual size, so one learning rate suits both.
            step_size = group["lr"] * 0.2 * max(shape) ** 0.5
            if is_taken is not None:
                updates *= is_taken
            decay = group["lr"] * group["weight_decay"] * (1 if is_taken is None else is_taken)
            torch._foreach_mul_(matrices, 1 - decay)
            torch._foreach_add_(matrices, updates.float().unbind(), alpha=-step_size)
            for matrix in matrices:
                matrix.grad = None  # which makes AdamW skip it


def _orthogonalise(matrices: Tensor) -> Tensor:
    a, b, c = _QUINTIC
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    is_tall = matrices.shape[1] > matrices.shape[2]
    for _ in range(_ITERATIONS):
        gram = matrices.mT @ matrices if is_tall else matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factors = (matrices, polynomial) if is_tall else (polynomial, matrices)
        matrices = torch.baddbmm(matrices, *factors, beta=a)
    return matrices
