"""`torch.compile` for a plan: one graph, to whose shapes nearly every micro-batch is padded."""

import math
from typing import Any

import numpy as np
import torch
from torch import nn

from jbert_recipes.errors import first_line
from jbert_recipes.modeling.inputs import Batch, Sizes, to_inputs
from jbert_recipes.modeling.losses import LOSS
from jbert_recipes.progress import say, warn
from jbert_recipes.storage.arrays import IGNORE
from jbert_recipes.training.hardware import Hardware
from jbert_recipes.training.plan import TrainingPlan

_SAMPLE_SIZE = 2048
_DEVIATIONS = 3  # standard deviations of room above a micro-batch's mean count

_REPAID_SECONDS = 600  # of training; compiling takes a minute or two
# These are the best that a GPU does, so slower GPUs repay the compiling too.
_OPERATIONS_A_SECOND, _QUICKEST_STEP = 3e14, 0.01


def is_worth_compiling(model: nn.Module, steps: int, step_tokens: int, hardware: Hardware) -> bool:
    """Return whether training is long enough to be worth compiling. On a CPU it never is.

    Args:
        model: The model to train.
        steps: The steps that are left.
        step_tokens: The tokens in a step.
        hardware: Where it trains.
    """
    operations = 6 * sum(weight.numel() for weight in model.parameters()) * step_tokens
    step_seconds = max(_QUICKEST_STEP, operations / hardware.processes / _OPERATIONS_A_SECOND)
    return hardware.device.type == "cuda" and steps * step_seconds >= _REPAID_SECONDS


class Shapes:
    """Fixed shapes with room for `rows` of the `plan`'s examples, as (example, token)."""

    def __init__(self, plan: TrainingPlan, rows: int) -> None:
        sample = plan.make_batch(np.arange(_SAMPLE_SIZE))
        self._labels = [objective.labels for objective in plan.objectives]
        self._width = max(plan.length, sample["input_ids"].shape[1])
        tokens, labels = sample["attention_mask"].sum(1), (sample["labels"] != IGNORE).sum(1)

        def room(counts: Any) -> int:
            usual = rows * counts.mean() + _DEVIATIONS * math.sqrt(rows) * counts.std()
            return min(math.ceil(usual), rows * int(counts.max()))

        self.sizes = Sizes(rows, room(tokens), True, room(labels), int(labels.max()))

    def pad(self, batch: Batch) -> Batch | None:
        """Return the `batch` padded to these shapes, or None if it does not fit, which is rare."""
        rows, width = batch["input_ids"].shape
        if rows > self.sizes.rows or width > self._width:
            return None
        padded = {}
        for name, values in batch.items():
            filler = IGNORE if name in self._labels else 0
            is_by_token = values.ndim == 2 and values.dtype.kind == "i"
            columns = (self._width,) if is_by_token else values.shape[1:]
            padded[name] = np.full((self.sizes.rows, *columns), filler, values.dtype)
            padded[name][tuple(map(slice, values.shape))] = values
        padded["attention_mask"][:, 0] = 1  # attention over nothing is not a number
        needed, room = Sizes.of(padded), self.sizes
        fits = needed.tokens <= room.tokens and needed.labels <= room.labels
        return padded if fits and needed.labels_in_a_row <= room.labels_in_a_row else None


def try_to_compile(model: nn.Module, plan: TrainingPlan, shapes: Shapes, hardware: Hardware) -> Any:
    """Compile a model and try it once. Return None if that fails, as with no C compiler.

    Args:
        model: The model to train.
        plan: Makes the batch to try.
        shapes: The graph's shapes.
        hardware: Where it trains. If any process fails, all return None.
    """
    say("Compiling the model, which takes a minute or two.")
    torch.compiler.reset()  # a process keeps only a few graphs of one function
    graph = torch.compile(model.train().forward, dynamic=False, fullgraph=True)
    trial_batch = shapes.pad(plan.make_batch(np.arange(1)))
    assert trial_batch is not None
    problem = ""
    try:
        with hardware.autocast():
            sums = graph(**to_inputs(trial_batch, hardware.device, shapes.sizes))
        sums[:, LOSS].sum().backward()
    except Exception as error:  # whatever the compiler, its toolchain or the memory raises
        problem = first_line(error)
    model.zero_grad()
    if problem := next(filter(None, hardware.gather(problem)), ""):
        warn(f"Training without compiling, which failed: {problem}")
    return None if problem else graph
