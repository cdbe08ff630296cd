"""This process's micro-batches, made a step ahead in a thread of their own."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from jbert_recipes.modeling.inputs import Batch
from jbert_recipes.storage.arrays import IGNORE
from jbert_recipes.training.hardware import Hardware
from jbert_recipes.training.plan import TrainingPlan


@dataclass(frozen=True)
class StepBatches:
    """One process's part of a step."""

    batches: list[Batch]
    counts: list[int]  # each objective's labels, and then the tokens


class StepLoader:
    """Steps from where the stage stands. It stands in for Trainer's data loader."""

    def __init__(
        self, stage: TrainingPlan, accumulation: int, hardware: Hardware, thread: Executor
    ):
        self._stage, self._hardware, self._thread = stage, hardware, thread
        self._parts, self._step = accumulation * hardware.processes, stage.done.steps
        self._coming = thread.submit(self._make, self._step)

    def __len__(self) -> int:
        # As good as endless: a stage ends by its count of steps, which a clock may raise.
        return self._parts * 10**9

    def __iter__(self) -> StepLoader:
        return self

    def __next__(self) -> StepBatches:
        self._step += 1
        ready, self._coming = self._coming, self._thread.submit(self._make, self._step)
        return ready.result()

    def _make(self, step: int) -> StepBatches:
        stage, hardware = self._stage, self._hardware
        edges = (
            step * stage.batch_size + stage.batch_size * np.arange(self._parts + 1) // self._parts
        )
        batches = [
            stage.make_batch(np.arange(edges[part], edges[part + 1]))
            for part in range(hardware.rank, self._parts, hardware.processes)
        ]
        labels = [
            sum(int((b[o.labels] != IGNORE).sum()) for b in batches) for o in stage.objectives
        ]
        return StepBatches(batches, [*labels, sum(int(b["attention_mask"].sum()) for b in batches)])
