"""Which parameters get which optimiser, rate and decay."""

from typing import Any

import torch
from transformers import PreTrainedModel

from jbert_recipes.training.muon import MuonAdamW


def make_optimizer(
    model: PreTrainedModel,
    name: str,
    rate: float,
    decay: float,
    dtype: torch.dtype,
    embedding_factor: float = 1.0,
) -> torch.optim.Optimizer:
    """Word embeddings get `embedding_factor` times the rate: each row is seen only rarely."""
    trained = {key: weight for key, weight in model.named_parameters() if weight.requires_grad}
    vectors = [trained.pop(key) for key in list(trained) if trained[key].ndim == 1]
    hidden = [trained.pop(key) for key in list(trained) if ".layer." in key or "transform" in key]
    words = model.get_input_embeddings().weight
    muon = name == "muon"
    groups: list[dict[str, Any]] = [
        {"params": hidden, "muon": muon, "momentum": 0.95},
        {"params": [words], "lr": rate * embedding_factor},
        {"params": [weight for weight in trained.values() if weight is not words]},
        {"params": vectors, "weight_decay": 0.0},
    ]
    eps = 1e-8 if muon else 1e-6
    return MuonAdamW(groups, dtype, lr=rate, betas=(0.9, 0.98), eps=eps, weight_decay=decay)
