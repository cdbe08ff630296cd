"""Trainer's `report_to`: which trackers get a run's scores, and where their files go."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jbert_recipes import hf_internals
from jbert_recipes.config.base import Recipe
from jbert_recipes.errors import JbertError, suggestion


@dataclass(frozen=True)
class TrainerOptions:
    recipe: Recipe
    folder: Path
    callbacks: Sequence[Any] = ()

    @property
    def trackers(self) -> list[str]:
        return self.recipe.report_to

    def __post_init__(self) -> None:
        for name in self.trackers:
            is_installed = hf_internals.trackers()
            if name not in is_installed:
                known = suggestion(name, is_installed)
                raise JbertError(f"report_to cannot be {name}: {known}")
            if not is_installed[name]:
                raise JbertError(f"report_to={name} needs its package: pip install {name}")
