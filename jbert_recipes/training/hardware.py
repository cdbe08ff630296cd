"""The device, the precision, the threads and the other processes of a run."""

import atexit
import ctypes
import os
import platform
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, TypeVar

import torch
import torch.distributed as distributed
from accelerate import PartialState
from joblib import cpu_count

from jbert_recipes.config.base import Recipe
from jbert_recipes.errors import JbertError
from jbert_recipes.progress import say
from jbert_recipes.training.devices import can_use_gpu

T = TypeVar("T")

_DTYPES: dict[Literal["bf16", "fp16", "fp32"], torch.dtype] = {
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "fp32": torch.float32,
}
_OUTSIDE_THE_ALLOCATOR = 0.03  # of the card: CUDA loads each kernel when it is first used


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    processes: int
    micro_batch_tokens: int
    fits_to_memory: bool = False  # whether training finds its own micro-batch
    rank: int = 0

    @property
    def precision(self) -> Literal["bf16", "fp16", "fp32"]:
        """The name of `dtype`, as a recipe gives it."""
        return next(name for name, dtype in _DTYPES.items() if dtype == self.dtype)

    def autocast(self) -> Any:
        mixed = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype) if mixed else nullcontext()

    def broadcast(self, value: T) -> T:
        """The first process's value, for decisions that come from a clock."""
        values = [value]
        if self.processes > 1:
            distributed.broadcast_object_list(values, 0, _hosts())
        return values[0]

    def gather(self, value: T) -> list[T]:
        """Every process's value."""
        values = [value] * self.processes
        if self.processes > 1:
            distributed.all_gather_object(values, value, _hosts())
        return values

    def all_reduce(self, values: torch.Tensor) -> torch.Tensor:
        """The sum over the processes, on the host or the device as the values are."""
        if self.processes > 1:
            group = _hosts() if values.is_cpu else None
            distributed.all_reduce(values := values.clone(), group=group)
        return values

    def synchronise(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize()

    def not_finite(self, subject: str) -> JbertError:
        """Return the error for results that are NaN or infinite, with the likely remedy."""
        if self.dtype == torch.float16:
            return JbertError(
                f"{subject} not finite; fp16 may have overflowed, so try precision fp32"
            )
        return JbertError(f"{subject} not finite; train the model with a lower learning rate")

    def describe(self) -> dict[str, Any]:
        if self.device.type == "cuda":
            name = torch.cuda.get_device_name(self.device)
        else:
            processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
            name = f"{processor}, {torch.get_num_threads()} thread(s)"
        return {"device": name, "processes": self.processes}


def start_hardware(recipe: Recipe) -> Hardware:
    """Join the other processes, if any, and settle the recipe's `auto` hardware keys."""
    on_cpu = not can_use_gpu()
    if on_cpu:
        _use_all_cores()
        _keep_freed_memory()
    else:
        # cuDNN's attention builds a plan for each new shape, and nearly every batch has one.
        torch.backends.cuda.enable_cudnn_sdp(False)
    state = PartialState(cpu=on_cpu)
    if state.num_processes > 1:
        atexit.register(state.destroy_process_group)
        atexit.register(_hosts.cache_clear)
    if not on_cpu and state.num_processes == 1 and torch.cuda.device_count() > 1:
        say("Using one GPU; `accelerate launch` with the task's script in recipes/ uses them all.")

    if recipe.precision == "auto":
        recipe.precision = "bf16" if _has_bf16(on_cpu) else "fp32" if on_cpu else "fp16"
    if on_cpu and recipe.precision == "fp16":
        raise JbertError("precision fp16 needs a GPU; --set precision=auto suits this machine")
    tokens = recipe.micro_batch_tokens
    fits = tokens == "auto" and not on_cpu
    if tokens == "auto":
        # On a GPU this is for scoring and timing. BERT-base trains in half a megabyte a token.
        tokens = 4096 if on_cpu else min(65_536, usable_memory()[0] // 2**31 * 1024 or 512)
    dtype, processes = _DTYPES[recipe.precision], state.num_processes
    hardware = Hardware(state.device, dtype, processes, tokens, fits, state.process_index)
    return replace(hardware, micro_batch_tokens=min(hardware.gather(tokens)))


def usable_memory() -> tuple[int, int]:
    """Return the bytes that torch's allocator may hold on this process's GPU, and the GPU's total.

    What the allocator already holds counts: the driver calls it used, even if it is only cached.
    """
    free, total = torch.cuda.mem_get_info()
    room = free + torch.cuda.memory_reserved() - total * _OUTSIDE_THE_ALLOCATOR
    return max(0, int(min(room, total * (memory_limit() or 1)))), total


def memory_limit() -> float | None:
    """Return the share of the GPU that torch's allocator may take, or None if it has no limits."""
    try:
        return torch.cuda.get_per_process_memory_fraction()
    except RuntimeError, AssertionError:  # another allocator, or a build with none for CUDA
        return None


def barrier() -> None:
    """Wait for the first process to have saved.

    One that exits straight after an exchange can abort, because the group's threads still hold its
    tensors, and the launcher then kills the others.
    """
    if distributed.is_available() and distributed.is_initialized():
        distributed.barrier(_hosts())
        PartialState().wait_for_everyone()


@cache
def _hosts() -> Any:
    """The processes as a group of their own. Anything sent through GPUs waits for their work."""
    return distributed.new_group(backend="gloo")


def _has_bf16(on_cpu: bool) -> bool:
    """Emulated bf16 is several times slower than fp32."""
    if on_cpu:
        capabilities = torch.cpu.get_capabilities()
        return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return bool(torch.cuda.is_bf16_supported(including_emulation=False))


def _use_all_cores() -> None:
    """Share the cores out, unless the user chose a number. Launchers set one thread unasked."""
    threads = os.environ.get("OMP_NUM_THREADS")
    launched = "ACCELERATE_MIXED_PRECISION" in os.environ or "LOCAL_RANK" in os.environ
    if threads is None or (launched and threads == "1"):
        neighbours = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        torch.set_num_threads(max(1, cpu_count(only_physical_cores=True) // neighbours))


def _keep_freed_memory() -> None:
    """Stop glibc from unmapping large tensors, only to fault them in again at the next step."""
    if platform.libc_ver()[0] == "glibc":
        mmap_max, trim_threshold = -4, -1
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_max, 0)
        mallopt(trim_threshold, 2**31 - 1)
