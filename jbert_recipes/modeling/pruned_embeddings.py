"""Training only the word embeddings that the data uses.

The others get no gradient, and so without weight decay never move. In a multilingual model they are
half of all the weights, which the optimiser would otherwise visit at every step.
"""

from typing import Any, override

import torch
from torch import Tensor, nn

from jbert_recipes.storage.arrays import Ints


class PrunedEmbeddings(nn.Embedding):
    """Replaces `hf_model`'s word embeddings with the rows of `used_ids`, until `put_back`."""

    row_of: Tensor  # each token id's row

    def __init__(self, hf_model: Any, used_ids: Ints) -> None:
        full, ids = hf_model.get_input_embeddings(), torch.from_numpy(used_ids)
        row_of = torch.zeros(full.num_embeddings, dtype=torch.long)
        row_of[ids] = torch.arange(len(ids))
        padding = int(row_of[full.padding_idx]) if full.padding_idx in used_ids else None
        super().__init__(len(ids), full.embedding_dim, padding, _weight=full.weight.data[ids])
        self.register_buffer("row_of", row_of, persistent=False)
        self._original = (full, ids)  # in a tuple, so that it is no part of the model
        hf_model.set_input_embeddings(self)

    @override
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(self.row_of[input])

    def put_back(self, hf_model: Any) -> None:
        """Give `hf_model` its full embeddings again, with the trained rows copied into them."""
        full, ids = self._original
        full.weight.data[ids] = self.weight.data.cpu()
        hf_model.set_input_embeddings(full)
