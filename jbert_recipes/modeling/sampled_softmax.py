"""A sampled softmax: each masked subword competes with a few thousand entries, not with them all.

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
    """Frequent entries are always drawn. Each of the others stands for the many that were not."""

    def __init__(self, frequencies: Ints, count: int, seed: int, device: torch.device) -> None:
        self._count, self._seed, self._device = min(count, len(frequencies)), seed, device
        weights = frequencies + 0.1
        # The scale at which the chances, none of them over one, add up to the count.
        rest = np.sort(weights).cumsum()[::-1][: self._count]
        scale = ((self._count - np.arange(self._count)) / rest).max()
        self.chances = np.minimum(1, scale * weights)
        self.draw(0)

    def draw(self, step: int) -> None:
        """The step's entries, which are the same in every process."""
        random = np.random.default_rng([self._seed, step])
        order = random.permutation(len(self.chances))
        points = np.arange(self._count) + random.uniform(1e-6, 1 - 1e-6)
        drawn = np.sort(order[self.chances[order].cumsum().searchsorted(points)])
        self.ids = to_device(drawn, self._device)
        self._lift = to_device(-np.log(self.chances[drawn], dtype=np.float32), self._device)

    def loss_sums(self, hidden: Tensor, layer: OutputLayer, targets: Tensor) -> Tensor:
        """An estimate of `tally(layer(hidden), targets)`, and exactly that if all are drawn."""
        ids, sizes = torch.cat([targets.clamp(min=0), self.ids]), [len(targets), self._count]
        own_weight, weight = layer.weight.index_select(0, ids).split(sizes)
        own_bias, bias = layer.bias.index_select(0, ids).split(sizes)
        own = (hidden * own_weight).sum(1) + own_bias
        others = F.linear(hidden, weight, bias + self._lift)
        others = others.masked_fill(self.ids == targets[:, None], -torch.inf)
        logits = torch.cat([own[:, None], others], 1)
        return loss_sums(logits, torch.where(targets == IGNORE, IGNORE, 0))
