"""Moving batches to the device and results back, without making the CPU wait for either."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from jbert_recipes.storage.arrays import IGNORE, Ints

Batch = Mapping[str, Ints]
BatchMaker = Callable[[Ints], Batch]


@dataclass(frozen=True)
class Sizes:
    """The counts that decide a model's shapes, taken while the batch is still on the CPU.

    All but `rows` may be overstated, which costs time and changes no result.

    Attributes:
        rows: The rows that hold any token.
        tokens: The tokens, without padding.
        padded: Whether those rows have any padding.
        labels: The positions that have a label.
        labels_in_a_row: The most labels that one row has.
    """

    rows: int
    tokens: int
    padded: bool
    labels: int
    labels_in_a_row: int

    @classmethod
    def of(cls, batch: Batch) -> Sizes:
        """Count a `batch`."""
        mask = batch["attention_mask"]
        rows, tokens = int(mask[..., 0].sum()), int(mask.sum())
        labelled = (batch.get("labels", mask[:1, :0]) != IGNORE).sum(-1)
        padded = tokens < rows * mask.shape[-1]
        return cls(rows, tokens, padded, int(labelled.sum()), int(labelled.max()))


def to_inputs(
    batch: Batch, device: torch.device | str = "cpu", sizes: Sizes | None = None
) -> dict[str, Any]:
    """Return a batch as the keyword arguments of an unpadded model.

    Args:
        batch: Arrays by name.
        device: Where the tensors go.
        sizes: The batch's counts, if they are not to be taken from it.
    """
    tensors = {name: to_device(values, device) for name, values in batch.items()}
    return {**tensors, "sizes": sizes or Sizes.of(batch)}


def to_device(values: NDArray[Any], device: torch.device | str) -> Tensor:
    """Return `values` as a tensor on the `device`, without waiting for the copy."""
    tensor = torch.from_numpy(values)
    if torch.device(device).type == "cuda":  # only a copy from pinned memory is queued
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def true_first(flags: Tensor, count: int) -> Tensor:
    """Return `count` indices along the last axis: of the true `flags` in order, then of others."""
    return flags.byte().argsort(dim=-1, descending=True, stable=True)[..., :count]


class HostCopy:
    """A copy to the CPU, queued behind the device's work. Read it once more work is queued."""

    def __init__(self, tensor: Tensor) -> None:
        self._copy, self._copied = tensor.to("cpu", non_blocking=tensor.is_cuda), None
        if tensor.is_cuda:
            self._copied = torch.cuda.current_stream(tensor.device).record_event()

    def read(self) -> Tensor:
        """Wait for the copy, and return it."""
        if self._copied is not None:
            self._copied.synchronize()
        return self._copy
