"""Keeping a stage's record, showing its progress, and stopping it if its loss is not a number."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import TrainerCallback

from jbert_recipes.errors import JbertError
from jbert_recipes.modeling.inputs import HostCopy
from jbert_recipes.modeling.losses import to_metrics
from jbert_recipes.training.hardware import Hardware
from jbert_recipes.training.plan import TrainingPlan

_CURVE_POINTS = 200
_MICRO_BATCHES_PER_CHECK = 4


class _Unread(NamedTuple):
    sums: HostCopy
    step: int
    rate: float
    is_on_curve: bool


class ProgressCallback(TrainerCallback):
    """A step's loss is read after the next step has been queued, so the device never runs dry."""

    def __init__(
        self, trainer: Any, stage: TrainingPlan, hardware: Hardware, seed: int, progress: Any
    ) -> None:
        self._trainer, self._stage, self._hardware = trainer, stage, hardware
        self._seed, self._progress = seed, progress
        self._micro_batches = 0
        self._unread: _Unread | None = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        state.global_step = self._stage.steps_before + self._stage.done.steps
        if (scaler := self._trainer.accelerator.scaler) and self._stage.done.scaler:
            scaler.load_state_dict(self._stage.done.scaler)

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # Dropout is then a function of the step, as masks are, and no generator needs saving.
        key = np.random.SeedSequence([self._seed, state.global_step, args.process_index])
        torch.manual_seed(int(key.generate_state(1)[0]))
        self._micro_batches = 0
        self._stage.before_step(self._stage.done.steps)

    def on_substep_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._micro_batches += 1
        if self._micro_batches % _MICRO_BATCHES_PER_CHECK == 0:
            self._stage.within_step()

    def on_optimizer_step(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # Before the scheduler sets the next rate, which depends on what `after_step` decides.
        stage, done, trainer = self._stage, self._stage.done, self._trainer
        sums = HostCopy(self._hardware.all_reduce(trainer.sums))
        self._read_loss()
        done.steps, done.tokens = done.steps + 1, done.tokens + trainer.tokens

        step, is_last = stage.steps_before + done.steps, done.steps >= stage.steps
        every = math.ceil(stage.steps / (_CURVE_POINTS * stage.share))
        is_on_curve = done.steps % every == 0 or is_last
        self._unread = _Unread(sums, step, trainer.lr_scheduler.get_last_lr()[0], is_on_curve)
        if is_last:
            self.catch_up()
        self._progress.update()
        if scores := stage.after_step(done.steps):
            self._report(scores, step)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        stage = self._stage
        state.max_steps, self._progress.total = stage.steps_before + stage.steps, stage.steps
        control.should_training_stop = stage.done.steps >= stage.steps

    def catch_up(self) -> None:
        """Bring the record up to the last step, which waits for the device."""
        if self._unread and (scaler := self._trainer.accelerator.scaler):
            self._stage.done.scaler = scaler.state_dict()
        self._read_loss()

    def _read_loss(self) -> None:
        if (unread := self._unread) is None:
            return
        self._unread, done = None, self._stage.done
        sums = unread.sums.read().double()
        if not sums.isfinite().all():
            raise JbertError(
                f"the loss is not finite at step {unread.step}; lower the learning rate"
            )
        sums += torch.tensor(done.tallies or 0.0, dtype=torch.float64)
        done.tallies = None if unread.is_on_curve else sums.tolist()
        if unread.is_on_curve:
            metrics = to_metrics(sums, self._stage.objectives)
            done.curve.append({"step": unread.step, **metrics})
            self._progress.set_postfix(metrics, refresh=False)
            self._report(metrics | {"learning_rate": unread.rate}, unread.step)

    def _report(self, scores: dict[str, float], step: int) -> None:
        trainer = self._trainer
        state = replace(trainer.state, global_step=step)
        trainer.callback_handler.on_log(trainer.args, state, trainer.control, scores)
