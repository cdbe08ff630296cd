"""Fitting the micro-batch to a GPU's free memory, by trying it."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from jbert_recipes.errors import JbertError
from jbert_recipes.training.batches import BatchMaker, to_inputs
from jbert_recipes.training.hardware import Hardware
from jbert_recipes.training.objectives import LOSS

_MOST_TOKENS = 65_536  # a larger micro-batch is hardly quicker
_SAMPLE = 256
_MARGIN = 0.85  # for fragmentation, and for batches with more masks than the one tried


def fit_rows(
    model: nn.Module, make_batch: BatchMaker, length: int, wanted: int, hardware: Hardware
) -> int:
    """How many rows of `length` tokens, up to `wanted`, every process can train on at once."""
    sample = make_batch(np.arange(_SAMPLE))
    real = sample["attention_mask"].reshape(_SAMPLE, -1)
    fullest, width = int(real.sum(1).argmax()), real.shape[1]

    def attempt(rows: int) -> None:
        # Still to come: two moments, the optimiser's working copy, and the exchange's buffers.
        weights = sum(weight.numel() for weight in model.parameters())
        reserve = torch.empty(4 * weights, device=hardware.device)
        copies = np.full(-(-rows * length // width), fullest)
        batch = to_inputs({name: each[copies] for name, each in sample.items()}, hardware.device)
        for _ in range(2):  # the second pass runs beside the first one's gradients
            with hardware.autocast():
                loss = model(**batch)[:, LOSS].sum()
            loss.backward()
        del reserve

    model.train()
    rows = largest_that_fits(attempt, max(1, min(wanted, _MOST_TOKENS // length)), model.zero_grad)
    if not (rows := min(hardware.gather(rows))):
        raise JbertError(
            f"the GPU has too little free memory for even one row of {length:,} tokens; "
            "lower the length, or use a smaller model"
        )
    return rows


def largest_that_fits(attempt: Callable[[int], None], most: int, tidy: Callable[[], None]) -> int:
    """The most rows, within a quarter, that fit with a margin to spare. Zero if one does not."""
    rows = most
    while rows:
        try:
            attempt(int(rows / _MARGIN))
            fits = True
        except torch.OutOfMemoryError:
            fits = False
        # Only now, when the exception no longer holds the attempt's tensors.
        tidy()
        torch.cuda.empty_cache()
        if fits:
            break
        rows = rows * 3 // 4
    return rows
