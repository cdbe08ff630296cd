"""When a run saves a checkpoint."""

import time
from collections.abc import Callable
from pathlib import Path

from jbert_recipes.config.base import Checkpointing
from jbert_recipes.errors import JbertError
from jbert_recipes.runs.checkpoints import Checkpoints
from jbert_recipes.training.hardware import Hardware


class CheckpointSaver:
    """Saves checkpoints from the first process. Every process must make the same calls.

    Args:
        checkpoints: The folder of checkpoints.
        config: How often to save, and how many to keep.
        write: Writes a checkpoint's files into the folder that it is given.
        hardware: The run's processes.
    """

    def __init__(
        self,
        checkpoints: Checkpoints,
        config: Checkpointing,
        write: Callable[[Path], None],
        hardware: Hardware,
    ) -> None:
        self._checkpoints, self._config = checkpoints, config
        self._write, self._hardware = write, hardware
        self._last_save_time = time.monotonic()

    def is_due(self, step: int) -> bool:
        """Return whether a checkpoint should be saved after this `step`."""
        config = self._config
        if config.steps and step % config.steps == 0:
            return True
        minutes = (time.monotonic() - self._last_save_time) / 60
        return self._hardware.broadcast(config.minutes is not None and minutes >= config.minutes)

    def save(self, step: int) -> str:
        """Save a checkpoint of this `step`, and return its folder."""
        keep = None if self._config.keep == "all" else self._config.keep
        folder = problem = ""
        if self._hardware.rank == 0:
            try:
                folder = str(self._checkpoints.save(step, self._write, keep))
            except JbertError as error:
                problem = str(error)
        folder, problem = self._hardware.broadcast((folder, problem))
        if problem:
            raise JbertError(problem)
        self._last_save_time = time.monotonic()
        return folder
