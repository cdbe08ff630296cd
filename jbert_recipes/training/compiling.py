"""`torch.compile` for a stage: one graph, to whose shapes nearly every micro-batch is padded."""

import math
from typing import Any

import numpy as np
import torch
from torch import nn

from jbert_recipes.errors import first_line
from jbert_recipes.modeling.inputs import Batch, Sizes, to_inputs
from jbert_recipes.modeling.losses import LOSS
from jbert_recipes.progress import say
from jbert_recipes.storage.arrays import IGNORE
from jbert_recipes.training.hardware import Hardware
from jbert_recipes.training.plan import TrainingPlan

_SAMPLE = 2048
_DEVIATIONS = 3  # of room above a micro-batch's usual count

# Compiling takes a minute or two. These are the best that a GPU does, so slower ones repay it too.
_REPAID_SECONDS = 600
_OPERATIONS_A_SECOND, _QUICKEST_STEP = 3e14, 0.01


def repays(model: nn.Module, steps: int, step_tokens: int, hardware: Hardware) -> bool:
    """Whether a stage is long enough. On a CPU, compiling gains too little for any to be."""
    operations = 6 * sum(weight.numel() for weight in model.parameters()) * step_tokens
    each = max(_QUICKEST_STEP, operations / hardware.processes / _OPERATIONS_A_SECOND)
    return hardware.device.type == "cuda" and steps * each >= _REPAID_SECONDS


class Shapes:
    """Room for `rows` of the stage's examples, whose inputs are (example, token)."""

    def __init__(self, stage: TrainingPlan, rows: int) -> None:
        sample = stage.make_batch(np.arange(_SAMPLE))
        self._labels = [objective.labels for objective in stage.objectives]
        self._width = max(stage.length, sample["input_ids"].shape[1])
        tokens, labels = sample["attention_mask"].sum(1), (sample["labels"] != IGNORE).sum(1)

        def room(counts: Any) -> int:
            usual = rows * counts.mean() + _DEVIATIONS * math.sqrt(rows) * counts.std()
            return min(math.ceil(usual), rows * int(counts.max()))

        self.sizes = Sizes(rows, room(tokens), True, room(labels), int(labels.max()))

    def pad(self, batch: Batch) -> Batch | None:
        """The batch in these shapes, or None if it is one of the few that do not fit."""
        rows, width = batch["input_ids"].shape
        if rows > self.sizes.rows or width > self._width:
            return None
        padded = {}
        for name, values in batch.items():
            filler = IGNORE if name in self._labels else 0
            padded[name] = np.full((self.sizes.rows, self._width)[: values.ndim], filler)
            padded[name][tuple(map(slice, values.shape))] = values
        padded["attention_mask"][:, 0] = 1  # attention over nothing is not a number
        own, room = Sizes.of(padded), self.sizes
        fits = own.tokens <= room.tokens and own.labels <= room.labels
        return padded if fits and own.labels_in_a_row <= room.labels_in_a_row else None


def compiled(model: nn.Module, stage: TrainingPlan, shapes: Shapes, hardware: Hardware) -> Any:
    """The model, compiled and tried once; or None where that fails, as it does with no compiler."""
    say("Compiling the model, which takes a minute or two.")
    torch.compiler.reset()  # a process keeps only a few graphs of one function
    graph = torch.compile(model.train().forward, dynamic=False, fullgraph=True)
    trial = shapes.pad(stage.make_batch(np.arange(1)))
    assert trial is not None
    problem = ""
    try:
        with hardware.autocast():
            sums = graph(**to_inputs(trial, hardware.device, shapes.sizes))
        sums[:, LOSS].sum().backward()
    except Exception as error:  # whatever the compiler, its toolchain or the memory raises
        problem = first_line(error)
    model.zero_grad()
    if problem := next(filter(None, hardware.gather(problem)), ""):
        say(f"Training without compiling, which failed: {problem}")
    return None if problem else graph
