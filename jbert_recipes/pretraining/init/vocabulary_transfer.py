"""Moving a trained model to another vocabulary: each new token starts from its old pieces."""

import copy
from itertools import accumulate
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from jbert_recipes.modeling.loading import first_position
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.tokens.pieces import map_to_old_ids
from jbert_recipes.tokens.vocabulary import Vocabulary


@torch.no_grad()
def transfer(hf_model: Any, old: Vocabulary, new: Vocabulary, frequencies: Ints) -> Any:
    """Return a copy of a model for another vocabulary.

    Args:
        hf_model: The trained model.
        old: Its vocabulary.
        new: The vocabulary of the copy. A token's embedding is the mean of its pieces in `old`.
        frequencies: How often each token of `new` occurs in the training text.
    """
    pieces = [ids or [old.special.unk] for ids in map_to_old_ids(old, new)]
    flat = torch.tensor([number for ids in pieces for number in ids])
    starts = torch.tensor([0, *accumulate(map(len, pieces))][:-1])

    def mean_of_pieces(table: Tensor) -> Tensor:
        means = F.embedding_bag(flat, table.view(len(table), -1), starts, mode="mean")
        return means.view(len(pieces), *table.shape[1:])

    # A word is rarer than its pieces were, and so is a piece whose words are now tokens. The
    # output bias moves by the log of that ratio, which is zero for a token that has not changed.
    counts = torch.from_numpy(frequencies).float() + 0.1
    uses = counts.repeat_interleave(torch.tensor(list(map(len, pieces))))
    old_counts = torch.zeros(old.special.size).index_add_(0, flat, uses).clamp(min=0.1)
    rarer = counts.log() - mean_of_pieces(old_counts.log())

    weights = hf_model.state_dict()
    for name in _vocabulary_tables(hf_model):
        weights[name] = mean_of_pieces(weights[name]) + (rarer if weights[name].ndim == 1 else 0)

    config = copy.deepcopy(hf_model.config)
    config.vocab_size = new.special.size
    roles = {"pad": "pad", "cls": "cls", "bos": "cls", "sep": "sep", "eos": "sep"}
    for name, role in roles.items():
        if name == "pad" or getattr(config, f"{name}_token_id", None) is not None:
            setattr(config, f"{name}_token_id", getattr(new.special, role))
    if first := first_position(hf_model):
        # Positions are numbered from after the padding id, and move with it.
        shift = new.special.pad + 1 - first
        config.max_position_embeddings += shift
        name = f"{hf_model.base_model_prefix}.embeddings.position_embeddings.weight"
        weights[name] = F.pad(weights[name], (0, 0, shift, 0))
    moved = type(hf_model)(config)
    moved.load_state_dict(weights)
    return moved


def _vocabulary_tables(hf_model: Any) -> list[str]:
    """Return the names of the weights that grow with the vocabulary, in any architecture."""
    config = copy.deepcopy(hf_model.config)
    config.vocab_size += 1
    with torch.device("meta"):
        grown = type(hf_model)(config).state_dict()
    return [
        name for name, weight in hf_model.state_dict().items() if weight.shape != grown[name].shape
    ]
