"""Training only the word embeddings that the data uses.

The others get no gradient, and so without weight decay never move. In a multilingual model they are
half of all the weights, which the optimiser would otherwise visit at every step.
"""

from typing import Any

import torch
from torch import Tensor, nn

from jbert_recipes.storage.arrays import Ints


class PrunedEmbeddings(nn.Embedding):
    """Takes the place of a model's word embeddings, until `put_back`."""

    row_of: Tensor

    def __init__(self, hf_model: Any, used: Ints) -> None:
        whole, ids = hf_model.get_input_embeddings(), torch.from_numpy(used)
        row_of = torch.zeros(whole.num_embeddings, dtype=torch.long)
        row_of[ids] = torch.arange(len(ids))
        padding = int(row_of[whole.padding_idx]) if whole.padding_idx in used else None
        super().__init__(len(ids), whole.embedding_dim, padding, _weight=whole.weight.data[ids])
        self.register_buffer("row_of", row_of, persistent=False)
        self._aside = (whole, ids)  # in a tuple, so that it is no part of the model
        hf_model.set_input_embeddings(self)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(self.row_of[input])

    def put_back(self, hf_model: Any) -> None:
        whole, ids = self._aside
        whole.weight.data[ids] = self.weight.data.cpu()
        hf_model.set_input_embeddings(whole)
