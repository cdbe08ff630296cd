"""Trainer, set up so that a step's gradient is the same however the step is divided or resumed."""

import math
import tempfile
from collections.abc import Iterator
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
from jbert_recipes.training.memory import fit_rows
from jbert_recipes.training.objectives import LOSS, to_metrics, to_tensors
from jbert_recipes.training.order import IGNORE
from jbert_recipes.training.reporting import Reporting
from jbert_recipes.training.stage import Stage

_CURVE_POINTS = 200
_MICRO_BATCHES_PER_CHECK = 4


def train(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    stage: Stage,
    hardware: Hardware,
    seed: int,
    reporting: Reporting | None = None,
) -> None:
    """Train in place from where `stage.done` stands, and keep it up to date at every step."""
    if stage.done.steps >= stage.steps:
        return
    accumulation = _accumulation(model, stage, hardware)
    with (
        tempfile.TemporaryDirectory() as unused,
        bar(stage.name, stage.steps, "step", initial=stage.done.steps) as progress,
    ):
        arguments = TrainingArguments(
            output_dir=str(reporting.folder) if reporting and reporting.trackers else unused,
            max_steps=stage.steps,
            per_device_train_batch_size=1,  # an item of the dataset is a whole micro-batch
            gradient_accumulation_steps=accumulation,
            train_sampling_strategy="sequential",
            max_grad_norm=1.0,
            use_cpu=hardware.device.type == "cpu",
            bf16=hardware.dtype == torch.bfloat16,
            fp16=hardware.dtype == torch.float16,
            dataloader_pin_memory=hardware.device.type == "cuda",
            ddp_find_unused_parameters=False,
            ddp_broadcast_buffers=False,
            remove_unused_columns=False,
            logging_nan_inf_filter=False,  # it hides NaN, and waits for the device at every batch
            logging_strategy="no",
            save_strategy="no",
            report_to=reporting.trackers if reporting else [],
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
            optimizers=(optimizer, LambdaLR(optimizer, lambda _: stage.rate_at(stage.done.steps))),
        )
        trainer.stage = stage
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(_Monitor(trainer, stage, hardware, seed, progress))
        try:
            trainer.train()
        finally:
            model.zero_grad()  # of a step that was given up


def _accumulation(model: nn.Module, stage: Stage, hardware: Hardware) -> int:
    """Micro-batches for each process in a step."""
    if stage.batch_size < hardware.processes:
        raise JbertError(
            f"a batch of {stage.batch_size} is too few for {hardware.processes} processes"
        )
    own = math.ceil(stage.batch_size / hardware.processes)
    if hardware.fits_to_memory:
        rows = fit_rows(model, stage.make_batch, stage.length, own, hardware)
    else:
        rows = max(1, hardware.micro_batch_tokens // stage.length)
    return min(math.ceil(own / rows), stage.batch_size // hardware.processes)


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
        self._stage, self._per_step, self._first_step = stage, per_step, stage.done.steps

    def __len__(self) -> int:
        # As good as endless: a stage ends by its count of steps, which a clock may raise.
        return self._per_step * 10**9

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        step, part = divmod(index, self._per_step)
        size = self._stage.batch_size
        first = (self._first_step + step) * size
        start, end = (first + size * n // self._per_step for n in (part, part + 1))
        return to_tensors(self._stage.make_batch(np.arange(start, end)))


class _SummingTrainer(Trainer):
    """Divides each objective's summed loss by that objective's count over the whole step."""

    stage: Stage
    tallies: Tensor  # of this process's part of the step
    tokens: Tensor  # of the whole step
    loss_is_scaled_for_ga = True

    def get_batch_samples(
        self, epoch_iterator: Iterator[Any], num_batches: int, device: torch.device
    ) -> tuple[list[Any], Tensor]:
        batches = [next(epoch_iterator) for _ in range(num_batches)]
        counts: list[Any] = [
            sum((b[o.labels] != IGNORE).sum() for b in batches) for o in self.stage.objectives
        ]
        counts.append(sum(batch["attention_mask"].sum() for batch in batches))
        totals = self.accelerator.reduce(torch.stack(counts).to(device), "sum")
        self.tallies, self.tokens = torch.zeros(len(counts) - 1, 3, device=device), totals[-1]
        # DistributedDataParallel averages gradients, and these are to be summed.
        weights = torch.tensor([objective.weight for objective in self.stage.objectives])
        return batches, weights.to(device) * self.accelerator.num_processes / totals[:-1].clamp(
            min=1
        )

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

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        """Trainer's own figures count micro-batches as examples, so only ours are reported."""

    def report(self, scores: dict[str, float]) -> None:
        self.callback_handler.on_log(self.args, self.state, self.control, scores)


class _Monitor(TrainerCallback):
    """Keeps the stage's record, shows progress, and stops a run whose loss is not a number."""

    def __init__(
        self, trainer: _SummingTrainer, stage: Stage, hardware: Hardware, seed: int, progress: Any
    ) -> None:
        self._trainer, self._stage, self._hardware = trainer, stage, hardware
        self._seed, self._progress = seed, progress
        self._micro_batches = 0
        self._scores: dict[str, float] = {}

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        state.global_step = self._stage.steps_before + self._stage.done.steps
        if (scaler := self._trainer.accelerator.scaler) and self._stage.done.scaler:
            scaler.load_state_dict(self._stage.done.scaler)

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # Dropout is then a function of the step, as masks are, and no generator needs saving.
        key = np.random.SeedSequence([self._seed, state.global_step, args.process_index])
        torch.manual_seed(int(key.generate_state(1)[0]))
        self._micro_batches = 0

    def on_substep_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._micro_batches += 1
        if self._micro_batches % _MICRO_BATCHES_PER_CHECK == 0:
            self._stage.within_step()

    def on_optimizer_step(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # Before the scheduler sets the next rate, which depends on what `after_step` decides.
        stage, done, trainer = self._stage, self._stage.done, self._trainer
        tallies = self._hardware.total(trainer.tallies).double().cpu()
        if not tallies.isfinite().all():
            step = stage.steps_before + done.steps + 1
            raise JbertError(f"the loss is not finite at step {step}; lower the learning rate")
        tallies += torch.tensor(done.tallies or 0.0, dtype=torch.float64)
        done.steps, done.tokens = done.steps + 1, done.tokens + int(trainer.tokens)
        done.tallies = tallies.tolist()
        done.scaler = trainer.accelerator.scaler and trainer.accelerator.scaler.state_dict()

        self._scores = {}
        every = math.ceil(stage.steps / (_CURVE_POINTS * stage.share))
        if done.steps % every == 0 or done.steps >= stage.steps:
            metrics, done.tallies = to_metrics(tallies, stage.objectives), None
            done.curve.append({"step": stage.steps_before + done.steps, **metrics})
            self._progress.set_postfix(metrics, refresh=False)
            self._scores = metrics | {"learning_rate": trainer._get_learning_rate()}
        self._progress.update()
        self._scores |= stage.after_step(done.steps) or {}

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        stage = self._stage
        if self._scores:
            self._trainer.report(self._scores)
        state.max_steps, self._progress.total = stage.steps_before + stage.steps, stage.steps
        control.should_training_stop = stage.done.steps >= stage.steps
