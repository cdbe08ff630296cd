"""When a pretraining run saves a checkpoint."""

import time
from collections.abc import Callable
from pathlib import Path

from jbert_recipes.config.base import Checkpointing
from jbert_recipes.errors import JbertError
from jbert_recipes.runs.checkpoints import Checkpoints
from jbert_recipes.training.hardware import Hardware


class CheckpointSaver:
    """The first process writes. Every process must make the same calls."""

    def __init__(
        self,
        checkpoints: Checkpoints,
        keys: Checkpointing,
        write: Callable[[Path], None],
        hardware: Hardware,
    ) -> None:
        self._checkpoints, self._keys = checkpoints, keys
        self._write, self._hardware = write, hardware
        self._last = time.monotonic()

    def is_due(self, step: int) -> bool:
        keys = self._keys
        if keys.steps and step % keys.steps == 0:
            return True
        waited = (time.monotonic() - self._last) / 60
        return self._hardware.broadcast(keys.minutes is not None and waited >= keys.minutes)

    def save(self, step: int) -> str:
        """Returns where."""
        keep = None if self._keys.keep == "all" else self._keys.keep
        where = problem = ""
        if self._hardware.rank == 0:
            try:
                where = str(self._checkpoints.save(step, self._write, keep))
            except JbertError as error:
                problem = str(error)
        where, problem = self._hardware.broadcast((where, problem))
        if problem:
            raise JbertError(problem)
        self._last = time.monotonic()
        return where
