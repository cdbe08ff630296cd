"""This process's micro-batches, made a step ahead in another thread."""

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
    counts: list[int]  # of each objective's labels, and then of the tokens


class StepLoader:
    """Replaces Trainer's data loader. Each item is a whole step, from the plan's next one on.

    Args:
        plan: Makes the batches.
        accumulation: How many micro-batches a process takes in a step.
        hardware: Says which process this is.
        thread: Where the batches are made.
    """

    def __init__(self, plan: TrainingPlan, accumulation: int, hardware: Hardware, thread: Executor):
        self._plan, self._hardware, self._thread = plan, hardware, thread
        self._micro_batches, self._step = accumulation * hardware.processes, plan.progress.steps
        self._next_batches = thread.submit(self._make, self._step)

    def __len__(self) -> int:
        # In effect endless: a plan ends by its count of steps, which a time budget may raise.
        return self._micro_batches * 10**9

    def __iter__(self) -> StepLoader:
        return self

    def __next__(self) -> StepBatches:
        self._step += 1
        ready, self._next_batches = self._next_batches, self._thread.submit(self._make, self._step)
        return ready.result()

    def _make(self, step: int) -> StepBatches:
        plan, hardware = self._plan, self._hardware
        edges = (
            step * plan.batch_size
            + plan.batch_size * np.arange(self._micro_batches + 1) // self._micro_batches
        )
        batches = [
            plan.make_batch(np.arange(edges[part], edges[part + 1]))
            for part in range(hardware.rank, self._micro_batches, hardware.processes)
        ]
        labels = [sum(int((b[o.labels] != IGNORE).sum()) for b in batches) for o in plan.objectives]
        return StepBatches(batches, [*labels, sum(int(b["attention_mask"].sum()) for b in batches)])
