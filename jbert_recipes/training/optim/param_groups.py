"""Which parameters get which optimiser, learning rate and weight decay."""

import re
from typing import Any

import torch
from transformers import PreTrainedModel

from jbert_recipes.training.optim.lamb import Lamb
from jbert_recipes.training.optim.muon import MuonAdamW

_HIDDEN = re.compile(r"\.layers?\.|transform")
_HEAD = re.compile(r"classifier\.(out_proj\.)?(weight|bias)$")
_LAYER = re.compile(r"\.layers?\.(\d+)\.")


def freeze_lowest(model: PreTrainedModel, layers: int) -> None:
    """Stop training this many of the `model`'s lowest `layers`, and with any its embeddings."""
    for key, weight in model.named_parameters():
        found = _LAYER.search(key)
        if int(found[1]) < layers if found else layers and "embeddings" in key:
            weight.requires_grad_(False)


def make_optimizer(
    model: PreTrainedModel,
    name: str,
    learning_rate: float,
    weight_decay: float,
    dtype: torch.dtype,
    embedding_factor: float = 1.0,
    beta2: float = 0.98,
    decays_words: bool = True,
    head_factor: float = 1.0,
) -> torch.optim.Optimizer:
    """Build the optimiser of a model's trainable parameters.

    Args:
        model: The transformers model.
        name: "muon", "adamw" or "lamb".
        learning_rate: The peak learning rate.
        weight_decay: For all but biases and LayerNorm.
        dtype: The run's precision, in which Muon orthogonalises.
        embedding_factor: Multiplies the word embeddings' learning rate, because each of their
            rows is seen only rarely.
        beta2: The decay of Adam's second moment.
        decays_words: Whether the word embeddings get weight decay too.
        head_factor: Multiplies the learning rate of a task's output layer.
    """
    trained = {key: weight for key, weight in model.named_parameters() if weight.requires_grad}
    head = [trained.pop(key) for key in list(trained) if head_factor != 1 and _HEAD.match(key)]
    vectors = [trained.pop(key) for key in list(trained) if trained[key].ndim == 1]
    hidden = [trained.pop(key) for key in list(trained) if _HIDDEN.search(key)]
    words = model.get_input_embeddings().weight
    is_muon = name == "muon"
    word_decay = weight_decay if decays_words else 0.0
    groups: list[dict[str, Any]] = [
        {"params": hidden, "muon": is_muon, "momentum": 0.95},
        {"params": [words], "lr": learning_rate * embedding_factor, "weight_decay": word_decay},
        {"params": [weight for weight in trained.values() if weight is not words]},
        {"params": vectors, "weight_decay": 0.0, "trust": False},
    ]
    if head:
        groups.append({"params": head, "lr": learning_rate * head_factor})
    betas, eps = (0.9, beta2), 1e-8 if is_muon else 1e-6
    if name == "lamb":
        return Lamb(groups, learning_rate, betas, eps, weight_decay)
    # Muon's iteration would underflow in fp16.
    dtype = torch.float32 if dtype == torch.float16 else dtype
    return MuonAdamW(
        groups, dtype, lr=learning_rate, betas=betas, eps=eps, weight_decay=weight_decay
    )
