"""A batch on its way to the device, and results on their way back. The host waits for neither."""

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
    """The counts that decide a model's shapes, taken while the batch is still on the host.

    All but `rows` may be overstated, which costs time and changes no result.
    """

    rows: int  # that hold any token
    tokens: int
    padded: bool
    labels: int
    labels_in_a_row: int

    @classmethod
    def of(cls, batch: Batch) -> Sizes:
        real = batch["attention_mask"]
        rows, tokens = int(real[..., 0].sum()), int(real.sum())
        labelled = (batch.get("labels", real[:1, :0]) != IGNORE).sum(-1)
        padded = tokens < rows * real.shape[-1]
        return cls(rows, tokens, padded, int(labelled.sum()), int(labelled.max()))


def to_inputs(
    batch: Batch, device: torch.device | str = "cpu", sizes: Sizes | None = None
) -> dict[str, Any]:
    """The arguments of a lean model."""
    tensors = {name: to_device(values, device) for name, values in batch.items()}
    return {**tensors, "sizes": sizes or Sizes.of(batch)}


def to_device(values: NDArray[Any], device: torch.device | str) -> Tensor:
    tensor = torch.from_numpy(values)
    if torch.device(device).type == "cuda":  # only a copy from pinned memory is queued
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def true_first(flags: Tensor, count: int) -> Tensor:
    """`count` places along the last axis: those that are set, in order, and then the others."""
    return flags.byte().argsort(dim=-1, descending=True, stable=True)[..., :count]


class HostCopy:
    """A copy to the host, queued behind the device's work. Read it once more work is queued."""

    def __init__(self, tensor: Tensor) -> None:
        self._copy, self._copied = tensor.to("cpu", non_blocking=tensor.is_cuda), None
        if tensor.is_cuda:
            self._copied = torch.cuda.current_stream(tensor.device).record_event()

    def read(self) -> Tensor:
        if self._copied is not None:
            self._copied.synchronize()
        return self._copy
