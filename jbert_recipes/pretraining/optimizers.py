"""Which parameters get which optimiser, rate and decay."""

from typing import Any

import torch
from transformers import BertForPreTraining

from jbert_recipes.pretraining.muon import MuonAdamW

# Embeddings are rows that are each seen rarely, and want larger steps than Muon's matrices.
_EMBEDDING_RATE = 1.5


def make_optimizer(
    model: BertForPreTraining, name: str, rate: float, decay: float, dtype: torch.dtype
) -> torch.optim.Optimizer:
    trained = {key: weight for key, weight in model.named_parameters() if weight.requires_grad}
    vectors = [trained.pop(key) for key in list(trained) if trained[key].ndim == 1]
    hidden = [trained.pop(key) for key in list(trained) if ".layer." in key or "transform" in key]
    words = trained.pop("bert.embeddings.word_embeddings.weight")
    muon = name == "muon"
    groups: list[dict[str, Any]] = [
        {"params": hidden, "muon": muon, "momentum": 0.95},
        {"params": [words], "lr": rate * _EMBEDDING_RATE if muon else rate},
        {"params": list(trained.values())},
        {"params": vectors, "weight_decay": 0.0},
    ]
    eps = 1e-8 if muon else 1e-6
    return MuonAdamW(groups, dtype, lr=rate, betas=(0.9, 0.98), eps=eps, weight_decay=decay)
