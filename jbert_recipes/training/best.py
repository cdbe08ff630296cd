"""Keeping the weights that scored best on validation."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn


@dataclass
class BestWeights:
    note: dict[str, Any] = field(default_factory=dict)
    score: tuple[float, ...] | None = None
    weights: dict[str, Tensor] = field(default_factory=dict)

    def offer(self, model: nn.Module, score: tuple[float, ...], note: dict[str, Any]) -> None:
        """Keep these weights, with the note, if `score` is the highest so far."""
        if self.score is None or score > self.score:
            self.score, self.note = score, note
            self.weights = {k: v.data.to("cpu", copy=True) for k, v in model.named_parameters()}

    def restore(self, model: nn.Module) -> None:
        for name, weight in model.named_parameters():
            weight.data.copy_(self.weights[name])
