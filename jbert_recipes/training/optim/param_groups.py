"""Which parameters get which optimiser, rate and decay."""

import re
from typing import Any

import torch
from transformers import PreTrainedModel

from jbert_recipes.training.optim.lamb import Lamb
from jbert_recipes.training.optim.muon import MuonAdamW

_HIDDEN = re.compile(r"\.layers?\.|transform")


def make_optimizer(
    model: PreTrainedModel,
    name: str,
    rate: float,
    decay: float,
    dtype: torch.dtype,
    embedding_factor: float = 1.0,
    beta2: float = 0.98,
    decays_words: bool = True,
) -> torch.optim.Optimizer:
    """Word embeddings get `embedding_factor` times the rate: each row is seen only rarely."""
    trained = {key: weight for key, weight in model.named_parameters() if weight.requires_grad}
    vectors = [trained.pop(key) for key in list(trained) if trained[key].ndim == 1]
    hidden = [trained.pop(key) for key in list(trained) if _HIDDEN.search(key)]
    words = model.get_input_embeddings().weight
    muon = name == "muon"
    groups: list[dict[str, Any]] = [
        {"params": hidden, "muon": muon, "momentum": 0.95},
        {"params": [words], "lr": rate * embedding_factor, "weight_decay": decay * decays_words},
        {"params": [weight for weight in trained.values() if weight is not words]},
        {"params": vectors, "weight_decay": 0.0, "trust": False},
    ]
    betas, eps = (0.9, beta2), 1e-8 if muon else 1e-6
    if name == "lamb":
        return Lamb(groups, rate, betas, eps, decay)
    # Muon's iteration would underflow in fp16.
    dtype = torch.float32 if dtype == torch.float16 else dtype
    return MuonAdamW(groups, dtype, lr=rate, betas=betas, eps=eps, weight_decay=decay)
