"""A token classifier whose outputs are several groups, each with a label for each token."""

from itertools import pairwise
from typing import Any, override

import torch
from torch import Tensor

from jbert_recipes.modeling.inputs import Sizes
from jbert_recipes.modeling.task_heads import TokenClassifier


class GroupedTokenClassifier(TokenClassifier):
    """Gives logits for each token. Labels have the shape (row, token, group).

    The first group's softmax runs over all the outputs, which teaches the model to keep the other
    groups below it. A program that knows nothing of groups, such as `pipeline`, then gets the first
    group's labels and probabilities. A softmax within another group is unchanged by that shift.

    Args:
        hf_model: The transformers model.
        bounds: Where each group starts, and then where the last one ends.
    """

    def __init__(self, hf_model: Any, bounds: list[int]) -> None:
        super().__init__(hf_model)
        self._groups = [(0, bounds[-1]), *pairwise(bounds[1:])]

    @override
    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, sizes: Sizes, labels: Tensor | None = None
    ) -> Tensor:
        logits = super().forward(input_ids, attention_mask, sizes)
        if labels is None:
            return logits
        logits, labels = logits.flatten(0, 1), labels.reshape(-1, len(self._groups))
        sums = [
            self.loss(logits[:, first:end], labels[:, group])
            for group, (first, end) in enumerate(self._groups)
        ]
        return torch.stack(sums).sum(0)[None]
