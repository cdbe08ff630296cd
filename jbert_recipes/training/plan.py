"""What one Trainer is to do, and how far it has got."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from jbert_recipes.modeling.inputs import BatchMaker
from jbert_recipes.modeling.losses import Objective


@dataclass
class Progress:
    """All that a plan needs in order to resume, besides the weights and the optimiser.

    Checkpoints store these fields by name.

    Attributes:
        steps: The optimiser steps taken.
        tokens: The tokens trained on, without padding.
        curve: The training curve. Each point has a step, and mean losses and accuracies.
        tallies: The loss sums since the curve's last point, with a row for each objective.
        scaler: The state of fp16's loss scaler.
    """

    steps: int = 0
    tokens: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)
    tallies: list[list[float]] | None = None
    scaler: dict[str, Any] | None = None


@dataclass
class TrainingPlan:
    """One Trainer's work: a phase of pretraining, or fine-tuning at one learning rate.

    Attributes:
        name: The text before the progress bar.
        make_batch: Makes a batch from positions in the endless stream of examples. Step `n` takes
            the positions from `n * batch_size`.
        objectives: What each row of the model's loss sums is.
        length: The tokens in an example, for sizing micro-batches.
        batch_size: The examples in a step, over all processes.
        steps: The steps to take. `after_step` may change this.
        learning_rate_factor: Gives the fraction of the peak learning rate, from the steps taken.
        before_step: Is called before each step, with the steps taken.
        after_step: Is called after each step, with the steps taken. It may return scores for the
            callbacks and trackers; those of validation have names that start with `eval_`.
        within_step: Is called between micro-batches. It may raise, which abandons the step.
        fraction_of_run: The plan's part of the whole run, and so of the points on its curve.
        steps_before: The steps of the run's earlier plans.
        compiles: Whether to use `torch.compile`.
        make_longest: Makes batches of the longest example, if examples differ in size. They are
            used to fit the micro-batch to a GPU's memory.
        metric: The validation score that picks the best weights, if there is validation. Higher is
            better, unless the name ends with "loss".
        steps_per_epoch: The steps in an epoch. Without it, the whole plan counts as one epoch.
        progress: How far training has got.
        catch_up: Adds the last step's loss and loss scale to the progress, which otherwise gets
            them a step late. Call it before saving a checkpoint.
    """

    name: str
    make_batch: BatchMaker
    objectives: Sequence[Objective]
    length: int
    batch_size: int
    steps: int
    learning_rate_factor: Callable[[int], float]
    before_step: Callable[[int], None] = lambda step: None
    after_step: Callable[[int], dict[str, float] | None] = lambda step: None
    within_step: Callable[[], None] = lambda: None
    fraction_of_run: float = 1.0
    steps_before: int = 0
    compiles: bool = False
    make_longest: BatchMaker | None = None
    metric: str | None = None
    steps_per_epoch: float | None = None
    progress: Progress = field(default_factory=Progress)
    catch_up: Callable[[], None] = field(default=lambda: None, init=False)

    def epochs_at(self, step: int) -> float:
        """Return how many epochs are done after this `step`."""
        return step / (self.steps_per_epoch or self.steps)
