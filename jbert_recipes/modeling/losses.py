"""Loss sums: for each objective, a model gives a summed loss, and counts of hits and labels."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from jbert_recipes.storage.arrays import IGNORE

LOSS, CORRECT, COUNT = range(3)  # the columns of loss sums


@dataclass(frozen=True)
class Objective:
    """One of the losses that a model is trained on.

    Attributes:
        prefix: The start of its metrics' names.
        labels: The name of its labels in a batch.
        weight: Multiplies its mean loss, in the sum that is trained on.
        has_accuracy: Whether its labels are classes, of which hits can be counted.
    """

    prefix: str
    labels: str
    weight: float = 1.0
    has_accuracy: bool = True


def loss_sums(logits: Tensor, labels: Tensor, label_smoothing: float = 0.0) -> Tensor:
    """Return one objective's summed cross-entropy, and its counts of hits and of labels.

    They are sums so that batches and processes can be added up before any division.

    Args:
        logits: The scores, as (row, class).
        labels: Each row's class, or `IGNORE`.
        label_smoothing: The probability that is spread over all classes.
    """
    loss = F.cross_entropy(
        logits.float(),
        labels,
        reduction="sum",
        ignore_index=IGNORE,
        label_smoothing=label_smoothing,
    )
    return torch.stack([loss, (logits.argmax(1) == labels).sum(), (labels != IGNORE).sum()])


def to_metrics(sums: Tensor, objectives: Iterable[Objective]) -> dict[str, float]:
    """Return the mean loss and the accuracy in each row of `sums`, named by the `objectives`."""
    metrics = {}
    for objective, (loss, correct, count) in zip(objectives, sums.tolist(), strict=True):
        if count:
            metrics[f"{objective.prefix}loss"] = loss / count
        if count and objective.has_accuracy:
            metrics[f"{objective.prefix}accuracy"] = correct / count
    return metrics
