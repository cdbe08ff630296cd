"""Muon for the hidden matrices and AdamW for the rest, as one optimiser with one state."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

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

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if group.get("muon"):
                self._muon_step(group)
        super().step()

    def _muon_step(self, group: dict[str, Any]) -> None:
        alike: dict[torch.Size, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is None:
                continue
            state = self.state[matrix]
            if not state:
                # AdamW's `load_state_dict` expects a step count in every state.
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))
            state["momentum"].lerp_(matrix.grad, 1 - group["momentum"])
            update = matrix.grad.lerp_(state["momentum"], group["momentum"])
            matrix.grad = None  # which makes AdamW pass over it
            if matrix.shape[0] > matrix.shape[1]:
                matrix, update = matrix.T, update.T
            alike[matrix.shape].append((matrix, update.to(self.dtype)))

        for shape, pairs in alike.items():
            updates = _orthogonalise(torch.stack([update for _, update in pairs]))
            # This scale gives the update AdamW's usual size, so that rates mean the same in both.
            rate = group["lr"] * 0.2 * shape[1] ** 0.5
            for (matrix, _), update in zip(pairs, updates, strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"]).add_(update, alpha=-rate)


def _orthogonalise(matrices: Tensor) -> Tensor:
    a, b, c = _QUINTIC
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=a)
    return matrices
