"""Keeping the weights that scored best on validation."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn


@dataclass
class BestWeights:
    """The best weights so far, on the CPU. Checkpoints store these fields by name.

    Attributes:
        note: What the caller recorded with them, such as their step.
        score: Their score, or None before any is offered.
        weights: The parameters, by name.
    """

    note: dict[str, Any] = field(default_factory=dict)
    score: tuple[float, ...] | None = None
    weights: dict[str, Tensor] = field(default_factory=dict)

    def offer(self, model: nn.Module, score: tuple[float, ...], note: dict[str, Any]) -> None:
        """Keep a copy of a model's weights if their score is the highest so far.

        Args:
            model: The model.
            score: Higher is better. Later items break ties.
            note: Is kept with the weights.
        """
        if self.score is None or score > self.score:
            self.score, self.note = score, note
            self.weights = {k: v.data.to("cpu", copy=True) for k, v in model.named_parameters()}

    def restore(self, model: nn.Module) -> None:
        """Copy the best weights into the `model`."""
        for name, weight in model.named_parameters():
            weight.data.copy_(self.weights[name])
