"""One Trainer's work, and how far it has got."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from jbert_recipes.modeling.inputs import BatchMaker
from jbert_recipes.modeling.losses import Objective


@dataclass
class Progress:
    """All that a stage needs to carry on, besides the weights and the optimiser."""

    steps: int = 0
    tokens: int = 0  # without padding
    curve: list[dict[str, float]] = field(default_factory=list)
    tallies: list[list[float]] | None = None  # since the curve's last point
    scaler: dict[str, Any] | None = None  # fp16's loss scale


@dataclass
class TrainingPlan:
    """Step `n` takes the examples at positions from `n * batch_size`."""

    name: str
    make_batch: BatchMaker
    objectives: Sequence[Objective]
    length: int
    batch_size: int
    steps: int  # `after_step` may change this
    rate_at: Callable[[int], float]  # the share of the peak learning rate, by steps taken
    before_step: Callable[[int], None] = lambda step: None
    after_step: Callable[[int], dict[str, float] | None] = lambda step: None  # scores to report
    within_step: Callable[[], None] = lambda: None  # may raise, which gives up the step
    share: float = 1.0  # of the whole run, and so of the points on its curve
    steps_before: int = 0  # in the run's earlier stages
    compiles: bool = False
    make_longest: BatchMaker | None = None  # for fitting to memory, if examples differ in size
    done: Progress = field(default_factory=Progress)
    # While it trains, `done` lacks the last step's loss and loss scale until this is called.
    catch_up: Callable[[], None] = field(default=lambda: None, init=False)
