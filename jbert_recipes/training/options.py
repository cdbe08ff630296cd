"""What the user asks of Trainer: the recipe's `trainer` section, trackers and callbacks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from transformers import EarlyStoppingCallback, TrainerCallback, get_scheduler

from jbert_recipes import hf_internals
from jbert_recipes.config.base import Recipe
from jbert_recipes.config.trainer_keys import TrainerConfig
from jbert_recipes.errors import JbertError, suggestion
from jbert_recipes.modeling.architectures import enable_activation_checkpointing
from jbert_recipes.training.plan import TrainingPlan


@dataclass(frozen=True)
class TrainerOptions:
    """The user's choices, which are checked when this is created.

    Attributes:
        recipe: Its `trainer` and `report_to` keys are used.
        folder: Where trackers and callbacks may write. It is Trainer's `output_dir`.
        callbacks: Instances or subclasses of `TrainerCallback`.
    """

    recipe: Recipe
    folder: Path | None = None
    callbacks: Sequence[Any] = ()

    def __post_init__(self) -> None:
        for name in self.trackers:
            is_installed = hf_internals.trackers()
            if name not in is_installed:
                raise JbertError(f"report_to cannot be {name}: {suggestion(name, is_installed)}")
            if not is_installed[name]:
                raise JbertError(f"report_to={name} needs its package: pip install {name}")
        is_list = isinstance(self.callbacks, Sequence)
        if not is_list or not all(_is_a(callback, TrainerCallback) for callback in self.callbacks):
            raise JbertError("callbacks must be a list of TrainerCallback instances or subclasses")

    @cached_property
    def config(self) -> TrainerConfig:
        """The recipe's `trainer` section."""
        return TrainerConfig.model_validate(self.recipe.trainer)

    @property
    def trackers(self) -> list[str]:
        """The trackers that `report_to` or `trainer.report_to` names."""
        return list(dict.fromkeys([*self.recipe.report_to, *self.config.report_to]))

    @property
    def prints_logs(self) -> bool:
        """Whether the user has said when to log, in which case each log is also a message."""
        config = self.config
        is_periodic = config.logging_steps or config.logging_strategy in ("steps", "epoch")
        return bool(is_periodic or config.logging_first_step)

    def check(self, plan: TrainingPlan) -> None:
        """Raise `JbertError` if a callback needs something that the `plan` does not give."""
        if not plan.metric and any(_is_a(item, EarlyStoppingCallback) for item in self.callbacks):
            raise JbertError(
                "EarlyStoppingCallback needs validation scores, and this run takes none; set "
                "keep_best=true, with a corpus that is large enough for a validation split"
            )

    def apply_to(self, model: Any, optimizer: torch.optim.Optimizer) -> None:
        """Set what Trainer would set if it had built the `model` and the `optimizer` itself."""
        config = self.config
        if config.activation_checkpointing or config.gradient_checkpointing:
            enable_activation_checkpointing(model.hf_model)
        if config.label_smoothing_factor:
            if not hasattr(model, "label_smoothing"):
                raise JbertError("trainer.label_smoothing_factor cannot be used for this task")
            model.label_smoothing = config.label_smoothing_factor
        for group in optimizer.param_groups:
            if config.adam_beta1 is not None:
                group["betas"] = (config.adam_beta1, group["betas"][1])
            if config.adam_beta2 is not None:
                group["betas"] = (group["betas"][0], config.adam_beta2)
            if config.adam_epsilon is not None:
                group["eps"] = config.adam_epsilon

    def schedule(self, plan: TrainingPlan) -> Callable[[int], float]:
        """Return the function from steps taken to the fraction of the peak learning rate.

        It is that of the `plan`, unless the user has asked for one of transformers' schedules.
        """
        name, warmup = self.config.lr_scheduler_type, self.config.warmup_steps
        if name is None and warmup is None:
            return plan.learning_rate_factor
        if warmup is None:
            warmup = dict(self.recipe)["warmup"]
        warmup_steps = int(warmup) if warmup >= 1 else math.ceil(plan.steps * warmup)
        unused = torch.optim.SGD([torch.zeros(())])
        scheduler: Any = get_scheduler(name or "linear", unused, warmup_steps, plan.steps)
        schedule: Callable[[int], float] = scheduler.lr_lambdas[0]
        return schedule


def _is_a(callback: Any, kind: type) -> bool:
    return issubclass(callback if isinstance(callback, type) else type(callback), kind)
