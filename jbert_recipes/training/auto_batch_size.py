"""Fitting the work to a GPU's free memory."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from jbert_recipes.errors import JbertError
from jbert_recipes.modeling.inputs import BatchMaker, to_inputs
from jbert_recipes.modeling.losses import LOSS
from jbert_recipes.training.hardware import Hardware, memory_limit, usable_memory

_MAX_TOKENS = 65_536  # a larger micro-batch is hardly quicker
_SAMPLE_SIZE = 256
_MARGIN = 0.85  # for fragmentation, and for batches with more masks than the one tried


@contextmanager
def within_gpu_memory(hardware: Hardware) -> Iterator[None]:
    """Keep torch within the memory that is free on the `hardware` now, and explain running out.

    Under Windows and WSL the driver never refuses memory: it spills to the system's, and a step
    becomes many times slower. With a limit, torch's allocator frees its cache or raises instead.
    """
    if hardware.device.type != "cuda":
        yield
        return
    usable, total = usable_memory()
    if before := memory_limit():
        torch.cuda.set_per_process_memory_fraction(usable / total)
    try:
        yield
    except torch.OutOfMemoryError as error:
        fewer = hardware.micro_batch_tokens // 2
        raise JbertError(
            f"the GPU ran out of memory ({usable / 2**30:.1f} GiB were usable); stop other "
            f"programs that use it, or in training --set micro_batch_tokens={fewer}"
        ) from error
    finally:
        if before:
            torch.cuda.set_per_process_memory_fraction(before)


def fit_rows(
    model: nn.Module,
    make_batch: BatchMaker,
    length: int,
    max_rows: int,
    hardware: Hardware,
    has_optimizer_state: bool = False,
) -> int:
    """Return how many rows every process can train on at once, by trying forward and backward.

    Args:
        model: The model to train.
        make_batch: Makes batches. The fullest of its first examples is tried.
        length: The tokens in a row.
        max_rows: The most rows that are of any use.
        hardware: Where it trains.
        has_optimizer_state: Whether the optimiser's state is in memory already.
    """
    sample = make_batch(np.arange(_SAMPLE_SIZE))
    mask = sample["attention_mask"].reshape(_SAMPLE_SIZE, -1)
    fullest, width = int(mask.sum(1).argmax()), mask.shape[1]
    # Still to come: the optimiser's working copy and two moments, and the exchange's buffers.
    copies_to_come = 1 if has_optimizer_state else 3
    if hardware.processes > 1:
        copies_to_come += 1
    parameter_count = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)

    def attempt(rows: int) -> None:
        reserve = torch.empty(copies_to_come * parameter_count, device=hardware.device)
        copies = np.full(-(-rows * length // width), fullest)
        batch = to_inputs(
            {name: values[copies] for name, values in sample.items()}, hardware.device
        )
        for _ in range(2):  # the second pass runs beside the first one's gradients
            with hardware.autocast():
                loss = model(**batch)[:, LOSS].sum()
            loss.backward()
        del reserve

    gc.collect()  # an earlier Trainer, with its model and optimiser, lives on in reference cycles
    model.train()
    with within_gpu_memory(hardware):
        max_rows = max(1, min(max_rows, _MAX_TOKENS // length))
        rows = _largest_that_fits(attempt, max_rows, model.zero_grad)
    if not (rows := min(hardware.gather(rows))):
        raise JbertError(
            f"the GPU has too little free memory for even one row of {length:,} tokens; "
            "lower the length, or use a smaller model"
        )
    return rows


def _largest_that_fits(
    attempt: Callable[[int], None], max_rows: int, clean_up: Callable[[], None]
) -> int:
    """Return the most rows, to within a quarter, that fit with a margin; 0 if none does."""
    rows = max_rows
    while rows:
        try:
            attempt(int(rows / _MARGIN))
            fits = True
        except torch.OutOfMemoryError:
            fits = False
        # Only now, when the exception no longer holds the attempt's tensors.
        clean_up()
        torch.cuda.empty_cache()
        if fits:
            break
        rows = rows * 3 // 4
    return rows
