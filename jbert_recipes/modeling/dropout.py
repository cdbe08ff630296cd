"""Dropout whose mask is quick to draw on a CPU, where torch's takes up to a third of a step."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

_ATTENTION_DROPOUT = ("attention.self.dropout", "attention.dropout", "attn.out_drop")


def rate_of(module: nn.Dropout) -> float:
    """Return the rate at which the module drops now, which is 0 outside training."""
    return module.p * module.training


def drop(values: Tensor, module: nn.Dropout) -> Tensor:
    """What the module does, to within 1/65,536 of its rate. The mask follows torch's seed."""
    return drop_at_rate(values, rate_of(module))


def drop_at_rate(values: Tensor, rate: float) -> Tensor:
    """Like `drop`, for dropout that has no module."""
    if not (rate and values.is_cpu) or torch.compiler.is_compiling():
        return F.dropout(values, rate, rate > 0)
    count, seed = values.numel(), int(torch.randint(2**62, ()))
    draws = np.random.SFC64(seed).random_raw(-(-count // 4)).view(np.uint16)[:count]
    kept = torch.from_numpy((draws >= int(rate * 2**16)).view(np.int8))
    return values * kept.view(values.shape).to(values.dtype).div_(1 - rate)


def set_dropout(model: nn.Module, hidden: float, attention: float) -> None:
    """Set the rates for this run, leaving those in the saved config as they are."""
    module: Any
    for name, module in model.named_modules():
        if isinstance(getattr(module, "attention_dropout", None), int | float):
            module.attention_dropout = attention  # ModernBERT keeps a number, not a module
        # DeBERTa drops its pooler's output, so it usually has no dropout on the pooler's input.
        elif isinstance(module, nn.Dropout) and not name.endswith("pooler.dropout"):
            module.p = attention if name.endswith(_ATTENTION_DROPOUT) else hidden
