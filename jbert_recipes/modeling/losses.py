"""What a model tells the trainer: for each objective, a summed loss, a hit count and a count."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from jbert_recipes.storage.arrays import IGNORE

LOSS, RIGHT, COUNT = range(3)


@dataclass(frozen=True)
class Objective:
    prefix: str  # of its metrics' names
    labels: str  # the batch's key
    weight: float = 1.0  # of its mean loss in the sum that is trained on


def loss_sums(logits: Tensor, labels: Tensor, label_smoothing: float = 0.0) -> Tensor:
    """Return one objective's summed cross-entropy, its right predictions and its labels.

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
    metrics = {}
    for objective, (loss, right, count) in zip(objectives, sums.tolist(), strict=True):
        if count:
            metrics[f"{objective.prefix}loss"] = loss / count
            metrics[f"{objective.prefix}accuracy"] = right / count
    return metrics
