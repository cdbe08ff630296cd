"""Dropout whose mask is quick to draw on a CPU, where torch's takes up to a third of a step."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

_ATTENTION_DROPOUT = ("attention.self.dropout", "attention.dropout", "attn.out_drop")


def dropout_probability(module: nn.Dropout) -> float:
    """Return the probability with which the `module` drops now, which is 0 outside training."""
    return module.p if module.training else 0.0


def drop(values: Tensor, module: nn.Dropout) -> Tensor:
    """Do to `values` what the `module` does, with its probability to within 1/65,536.

    The mask follows torch's seed.
    """
    return drop_with_probability(values, dropout_probability(module))


def drop_with_probability(values: Tensor, probability: float) -> Tensor:
    """Drop `values` with this `probability`, as `drop` does, where there is no module."""
    if not (probability and values.is_cpu) or torch.compiler.is_compiling():
        return F.dropout(values, probability, probability > 0)
    count, seed = values.numel(), int(torch.randint(2**62, ()))
    random_bits = np.random.SFC64(seed).random_raw(-(-count // 4)).view(np.uint16)[:count]
    kept = torch.from_numpy((random_bits >= int(probability * 2**16)).view(np.int8))
    return values * kept.view(values.shape).to(values.dtype).div_(1 - probability)


def set_dropout(model: nn.Module, hidden: float, attention: float) -> None:
    """Set a model's dropout for this run. The config that is saved with it does not change.

    Args:
        model: The model, or a module that holds it.
        hidden: The probability for hidden states.
        attention: The probability for attention weights.
    """
    module: Any
    for name, module in model.named_modules():
        if isinstance(getattr(module, "attention_dropout", None), int | float):
            module.attention_dropout = attention  # ModernBERT keeps a number, not a module
        # DeBERTa drops its pooler's output, so it usually has no dropout on the pooler's input.
        elif isinstance(module, nn.Dropout) and not name.endswith("pooler.dropout"):
            module.p = attention if name.endswith(_ATTENTION_DROPOUT) else hidden
