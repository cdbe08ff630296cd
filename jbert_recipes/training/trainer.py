"""Trainer, set up so that a step's gradient is the same however the step is divided."""

import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from jbert_recipes.errors import JbertError
from jbert_recipes.progress import bar
from jbert_recipes.training.hardware import Hardware
from jbert_recipes.training.objectives import (
    LOSS,
    BatchMaker,
    Objective,
    to_metrics,
    to_tensors,
)
from jbert_recipes.training.order import IGNORE

_CURVE_POINTS = 200


@dataclass
class Stage:
    """One Trainer's work. Step `n` takes the examples at positions from `n * batch_size`."""

    name: str
    make_batch: BatchMaker
    objectives: Sequence[Objective]
    length: int
    batch_size: int
    steps: int  # `after_step` may change this
    rate_at: Callable[[int], float]  # the share of the peak learning rate, by steps taken
    after_step: Callable[[int], None] = lambda step: None
    share: float = 1.0  # of the whole run, and so of the points on its curve
    tokens: int = 0  # how many it trained on, without padding, once it has run


def warm_up_and_decay(progress: float, warmup: float, decay: float = 1.0) -> float:
    """The share of the peak learning rate: linearly up, level, and linearly down to zero."""
    return max(0.0, min(progress / warmup, 1.0, (1 - progress) / min(decay, 1 - warmup)))


def train(
    model: nn.Module, optimizer: torch.optim.Optimizer, stage: Stage, hardware: Hardware, seed: int
) -> list[dict[str, float]]:
    """Train in place, and return the scores of the training batches along the way."""
    per_device = max(1, hardware.micro_batch_tokens // stage.length)
    if stage.batch_size < hardware.processes:
        raise JbertError(
            f"a batch of {stage.batch_size} is too few for {hardware.processes} processes"
        )
    accumulation = min(
        math.ceil(stage.batch_size / (per_device * hardware.processes)),
        stage.batch_size // hardware.processes,
    )
    with tempfile.TemporaryDirectory() as unused, bar(stage.name, stage.steps, "step") as progress:
        arguments = TrainingArguments(
            output_dir=unused,
            max_steps=stage.steps,
            per_device_train_batch_size=1,  # an item of the dataset is a whole micro-batch
            gradient_accumulation_steps=accumulation,
            train_sampling_strategy="sequential",
            use_cpu=hardware.device.type == "cpu",
            bf16=hardware.dtype == torch.bfloat16,
            dataloader_pin_memory=hardware.device.type == "cuda",
            ddp_find_unused_parameters=False,
            ddp_broadcast_buffers=False,
            remove_unused_columns=False,
            logging_nan_inf_filter=False,  # it hides NaN, and waits for the device at every batch
            logging_strategy="no",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            seed=seed,
        )
        # Unlaunched, Trainer would spread each batch over every GPU with DataParallel.
        arguments._n_gpu = min(arguments.n_gpu, 1)
        trainer = _SummingTrainer(
            _Borrowed(model),
            arguments,
            itemgetter(0),
            _MicroBatches(stage, accumulation * hardware.processes),
            optimizers=(optimizer, LambdaLR(optimizer, stage.rate_at)),
        )
        trainer.objectives = stage.objectives
        trainer.tallies = torch.zeros(len(stage.objectives), 3, device=hardware.device)
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(monitor := _Monitor(trainer, stage, progress))
        trainer.train()
    stage.tokens = int(trainer.tokens)
    return monitor.curve


class _Borrowed(nn.Module):
    """A fresh shell for each Trainer.

    accelerate marks the module that it prepares, and passes over a marked one: a second phase
    would run with no autocast and no exchange of gradients.
    """

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, **batch: Tensor) -> Any:
        return self.model(**batch)


class _MicroBatches(torch.utils.data.Dataset[dict[str, Tensor]]):
    def __init__(self, stage: Stage, per_step: int) -> None:
        self._stage, self._per_step = stage, per_step

    def __len__(self) -> int:
        # As good as endless: a stage ends by its count of steps, which a clock may raise.
        return self._per_step * 10**9

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        step, part = divmod(index, self._per_step)
        size = self._stage.batch_size
        start, end = (step * size + size * n // self._per_step for n in (part, part + 1))
        return to_tensors(self._stage.make_batch(np.arange(start, end)))


class _SummingTrainer(Trainer):
    """Divides each objective's summed loss by that objective's count over the whole step."""

    objectives: Sequence[Objective]
    tallies: Tensor
    tokens: Any = 0
    loss_is_scaled_for_ga = True

    def get_batch_samples(
        self, epoch_iterator: Iterator[Any], num_batches: int, device: torch.device
    ) -> tuple[list[Any], Tensor]:
        batches = [next(epoch_iterator) for _ in range(num_batches)]
        counts: list[Any] = [
            sum((b[o.labels] != IGNORE).sum() for b in batches) for o in self.objectives
        ]
        counts.append(sum(batch["attention_mask"].sum() for batch in batches))
        totals = self.accelerator.reduce(torch.stack(counts).to(device), "sum")
        self.tokens = self.tokens + totals[-1]
        # DistributedDataParallel averages gradients, and these are to be summed.
        return batches, self.accelerator.num_processes / totals[:-1].clamp(min=1)

    def compute_loss(
        self,
        model: nn.Module,
        inputs: Any,
        return_outputs: bool = False,
        num_items_in_batch: Any = None,
    ) -> Any:
        tallies = model(**inputs)
        self.tallies += tallies.detach()
        return (tallies[:, LOSS] * num_items_in_batch).sum()


class _Monitor(TrainerCallback):
    """Shows progress, keeps the curve, and stops a run whose loss is no longer a number."""

    def __init__(self, trainer: _SummingTrainer, stage: Stage, progress: Any) -> None:
        self._trainer, self._stage, self._progress = trainer, stage, progress
        self.curve: list[dict[str, float]] = []

    def on_optimizer_step(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # Before the scheduler sets the next rate, which depends on the number of steps.
        self._stage.after_step(state.global_step + 1)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        stage, step = self._stage, state.global_step
        state.max_steps = self._progress.total = stage.steps
        control.should_training_stop = step >= stage.steps
        if (
            step % math.ceil(stage.steps / (_CURVE_POINTS * stage.share)) == 0
            or step >= stage.steps
        ):
            tallies = self._trainer.accelerator.reduce(self._trainer.tallies, "sum")
            if not tallies.isfinite().all():
                raise JbertError(f"the loss is not finite at step {step}; lower the learning rate")
            metrics = to_metrics(tallies, stage.objectives)
            self._trainer.tallies.zero_()
            self.curve.append({"step": step, **metrics})
            self._progress.set_postfix(metrics, refresh=False)
        self._progress.update()
