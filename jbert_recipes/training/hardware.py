"""The device, the precision and the other processes of a run."""

import atexit
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Literal

import torch
import torch.distributed as distributed
from accelerate import PartialState

from jbert_recipes.config.base import Recipe
from jbert_recipes.errors import JbertError
from jbert_recipes.hf_internals import restoring_accelerate_state
from jbert_recipes.host import is_command
from jbert_recipes.progress import say
from jbert_recipes.training.devices import can_use_gpu
from jbert_recipes.training.process_settings import restoring_generators, tune_for, tuned_for

_DTYPES: dict[Literal["bf16", "fp16", "fp32"], torch.dtype] = {
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "fp32": torch.float32,
}
# A fraction of the GPU's memory. CUDA loads each kernel when it is first used.
_OUTSIDE_THE_ALLOCATOR = 0.03
# Once processes have joined, this holds a group of them that talks through the CPU. Anything that
# is sent through the GPUs waits for their work.
_cpu_group: list[Any] = []


@dataclass(frozen=True)
class Hardware:
    """Where a run computes. Every process must call the methods that communicate, in one order.

    Attributes:
        device: This process's device.
        dtype: The type of mixed precision, or float32 for none.
        processes: How many processes share the run.
        micro_batch_tokens: How many tokens a process computes at once.
        fits_to_memory: Whether training ignores that, and finds the largest micro-batch that fits.
        rank: This process's number.
    """

    device: torch.device
    dtype: torch.dtype
    processes: int
    micro_batch_tokens: int
    fits_to_memory: bool = False
    rank: int = 0

    @property
    def precision(self) -> Literal["bf16", "fp16", "fp32"]:
        """The name of `dtype`, as a recipe gives it."""
        return next(name for name, dtype in _DTYPES.items() if dtype == self.dtype)

    def tuned(self) -> AbstractContextManager[None]:
        """Return a context in which the process's threads, malloc and cuDNN are set for speed."""
        return nullcontext() if is_command() else tuned_for(self.device)

    @contextmanager
    def for_training(self) -> Iterator[None]:
        """Do as `tuned` does, and put the random generators, which training seeds, back after."""
        with self.tuned(), nullcontext() if is_command() else restoring_generators(self.device):
            yield

    def autocast(self) -> Any:
        """Return a context that computes in the run's precision."""
        is_mixed = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype) if is_mixed else nullcontext()

    def broadcast[T](self, value: T) -> T:
        """Return the first process's `value`, for example a decision that comes from a clock."""
        values = [value]
        if self.processes > 1:
            distributed.broadcast_object_list(values, 0, _cpu_group[0])
        return values[0]

    def gather[T](self, value: T) -> list[T]:
        """Return every process's `value`."""
        values = [value] * self.processes
        if self.processes > 1:
            distributed.all_gather_object(values, value, _cpu_group[0])
        return values

    def all_reduce(self, values: torch.Tensor) -> torch.Tensor:
        """Return the sum of every process's `values`, on the device where they are."""
        if self.processes > 1:
            group = _cpu_group[0] if values.is_cpu else None
            distributed.all_reduce(values := values.clone(), group=group)
        return values

    def synchronise(self) -> None:
        """Wait until the device has done the work that is queued."""
        if self.device.type == "cuda":
            torch.cuda.synchronize()

    def not_finite(self, subject: str) -> JbertError:
        """Return the error for NaN or infinity. `subject` starts it, as in "the scores are"."""
        if self.dtype == torch.float16:
            return JbertError(
                f"{subject} not finite; fp16 may have overflowed, so try precision fp32"
            )
        return JbertError(f"{subject} not finite; train the model with a lower learning rate")

    def describe(self) -> dict[str, Any]:
        """Return the device's name and the number of processes, as metrics.json records them."""
        if self.device.type == "cuda":
            name = torch.cuda.get_device_name(self.device)
        else:
            processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
            with self.tuned():
                name = f"{processor}, {torch.get_num_threads()} thread(s)"
        return {"device": name, "processes": self.processes}


def start_hardware(recipe: Recipe) -> Hardware:
    """Join the other processes, if any, and choose the hardware that the `recipe` leaves open.

    Do the work within the result's `tuned` or `for_training`.
    """
    on_cpu = not can_use_gpu()
    if is_command():
        tune_for(torch.device("cpu" if on_cpu else "cuda"))
    device, processes, rank = _join_processes(on_cpu, recipe.trainer.get("ddp_timeout"))
    if not on_cpu and processes == 1 and torch.cuda.device_count() > 1:
        say("Using one GPU; `accelerate launch` with the task's script in recipes/ uses them all.")

    precision = recipe.precision
    if precision == "auto":
        precision = "bf16" if _has_bf16(on_cpu) else "fp32" if on_cpu else "fp16"
    if on_cpu and precision == "fp16":
        raise JbertError("precision fp16 needs a GPU; --set precision=auto suits this machine")
    if recipe.trainer.get("tf32") and (on_cpu or torch.cuda.get_device_capability()[0] < 8):
        raise JbertError("trainer.tf32 needs an Ampere or newer GPU")
    tokens = recipe.micro_batch_tokens
    fits_to_memory = tokens == "auto" and not on_cpu
    if tokens == "auto":
        # On a GPU this is for scoring and timing. BERT-base trains in half a megabyte a token.
        tokens = 4096 if on_cpu else min(65_536, usable_memory()[0] // 2**31 * 1024 or 512)
    hardware = Hardware(device, _DTYPES[precision], processes, tokens, fits_to_memory, rank)
    return replace(hardware, micro_batch_tokens=min(hardware.gather(tokens)))


def usable_memory() -> tuple[int, int]:
    """Return the bytes that torch's allocator may hold on this process's GPU, and the GPU's total.

    What the allocator already holds counts: the driver calls it used, even if it is only cached.
    """
    free, total = torch.cuda.mem_get_info()
    room = free + torch.cuda.memory_reserved() - total * _OUTSIDE_THE_ALLOCATOR
    return max(0, int(min(room, total * (memory_limit() or 1)))), total


def memory_limit() -> float | None:
    """Return the fraction of the GPU that torch's allocator may take, or None for no limit."""
    try:
        return torch.cuda.get_per_process_memory_fraction()
    except RuntimeError, AssertionError:  # another allocator, or a build with none for CUDA
        return None


def barrier() -> None:
    """Wait for every process, and so until the first one has saved.

    A process that exits straight after an exchange can abort, because the group's threads still
    hold its tensors, and the launcher then kills the others.
    """
    if _cpu_group:
        distributed.barrier(_cpu_group[0])
        PartialState().wait_for_everyone()


def _join_processes(on_cpu: bool, timeout_seconds: int | None) -> tuple[torch.device, int, int]:
    """Return this process's device, the number of processes, and this one's rank."""
    timeout = {"timeout": timedelta(seconds=timeout_seconds)} if timeout_seconds else {}
    with restoring_accelerate_state():
        state = PartialState(cpu=on_cpu, **timeout)
        device, processes, rank = state.device, state.num_processes, state.process_index
    if processes > 1 and not _cpu_group:  # processes that have joined stay so until they exit
        _cpu_group.append(distributed.new_group(backend="gloo", timeout=timeout.get("timeout")))
        atexit.register(PartialState(cpu=on_cpu).destroy_process_group)
        atexit.register(_cpu_group.clear)
    return device, processes, rank


def _has_bf16(on_cpu: bool) -> bool:
    """Return whether the device itself computes in bf16. Emulation is slower than fp32."""
    if on_cpu:
        capabilities = torch.cpu.get_capabilities()
        return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return bool(torch.cuda.is_bf16_supported(including_emulation=False))
