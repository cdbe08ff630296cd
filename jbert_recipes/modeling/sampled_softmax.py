"""A sampled softmax: each masked subword competes with a few thousand tokens, not with them all.

In a small model, the whole output layer is a third to three quarters of a step.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from jbert_recipes.modeling.inputs import to_device
from jbert_recipes.modeling.losses import loss_sums
from jbert_recipes.modeling.unpadded import OutputLayer
from jbert_recipes.storage.arrays import IGNORE, Ints


class SampledSoftmax:
    """Samples tokens for each step. Frequent ones always are; a rare one stands for many others.

    Args:
        frequencies: How often each token occurs.
        count: How many tokens to sample.
        seed: The seed of the samples.
        device: Where the model is.
    """

    def __init__(self, frequencies: Ints, count: int, seed: int, device: torch.device) -> None:
        self._count, self._seed, self._device = min(count, len(frequencies)), seed, device
        weights = frequencies + 0.1
        # The scale at which the probabilities, none of them over one, add up to the count.
        rest = np.sort(weights).cumsum()[::-1][: self._count]
        scale = ((self._count - np.arange(self._count)) / rest).max()
        self.probabilities = np.minimum(1, scale * weights)
        self.draw(0)

    def draw(self, step: int) -> None:
        """Sample the tokens of this `step`, which are the same in every process."""
        rng = np.random.default_rng([self._seed, step])
        order = rng.permutation(len(self.probabilities))
        points = np.arange(self._count) + rng.uniform(1e-6, 1 - 1e-6)
        sampled = np.sort(order[self.probabilities[order].cumsum().searchsorted(points)])
        self.ids = to_device(sampled, self._device)
        self._correction = to_device(
            -np.log(self.probabilities[sampled], dtype=np.float32), self._device
        )

    def loss_sums(self, hidden: Tensor, layer: OutputLayer, targets: Tensor) -> Tensor:
        """Estimate `loss_sums(layer(hidden), targets)`. It is exact if every token is sampled.

        Args:
            hidden: The output layer's inputs, as (row, hidden).
            layer: The output layer.
            targets: Each row's token id, or `IGNORE`.
        """
        ids, sizes = torch.cat([targets.clamp(min=0), self.ids]), [len(targets), self._count]
        target_weight, weight = layer.weight.index_select(0, ids).split(sizes)
        target_bias, bias = layer.bias.index_select(0, ids).split(sizes)
        target_logits = (hidden * target_weight).sum(1) + target_bias
        sampled_logits = F.linear(hidden, weight, bias + self._correction)
        sampled_logits = sampled_logits.masked_fill(self.ids == targets[:, None], -torch.inf)
        logits = torch.cat([target_logits[:, None], sampled_logits], 1)
        return loss_sums(logits, torch.where(targets == IGNORE, IGNORE, 0))
