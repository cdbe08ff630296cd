"""Dropout whose mask is quick to draw on a CPU, where torch's takes up to a third of a step."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

_ATTENTION_DROPOUT = ("attention.self.dropout", "attention.dropout")


def drop(values: Tensor, module: nn.Dropout) -> Tensor:
    """What the module does, to within 1/65,536 of its rate. The mask follows torch's seed."""
    if not (module.training and module.p and values.is_cpu) or torch.compiler.is_compiling():
        return F.dropout(values, module.p, module.training)
    count, seed = values.numel(), int(torch.randint(2**62, ()))
    draws = np.random.SFC64(seed).random_raw(-(-count // 4)).view(np.uint16)[:count]
    kept = torch.from_numpy((draws >= int(module.p * 2**16)).view(np.int8))
    return values * kept.view(values.shape).to(values.dtype).div_(1 - module.p)


def set_dropout(model: nn.Module, hidden: float, attention: float) -> None:
    """Set the rates for this run, leaving those in the saved config as they are."""
    for name, module in model.named_modules():
        if isinstance(module, nn.Dropout):
            module.p = attention if name.endswith(_ATTENTION_DROPOUT) else hidden
