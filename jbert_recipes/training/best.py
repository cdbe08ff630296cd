"""Keeping the weights that scored best on validation."""

from typing import Any

from torch import Tensor, nn


class Best:
    def __init__(self) -> None:
        self.note: dict[str, Any] = {}
        self._score: tuple[float, ...] | None = None
        self._weights: dict[str, Tensor] = {}

    def offer(self, model: nn.Module, score: tuple[float, ...], note: dict[str, Any]) -> None:
        """Keep these weights, with the note, if `score` is the highest so far."""
        if self._score is None or score > self._score:
            self._score, self.note = score, note
            self._weights = {k: v.to("cpu", copy=True) for k, v in model.state_dict().items()}

    def restore(self, model: nn.Module) -> None:
        model.load_state_dict(self._weights)
