"""Settings of the whole process, which the command keeps and a call from Python puts back."""

import ctypes
import os
import platform
import random
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from joblib import cpu_count
from transformers import logging

from jbert_recipes.hf_internals import restoring_accelerate_state

# The parameters of glibc's `mallopt`.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4
# Any call of `mallopt` stops glibc from raising its two thresholds as large blocks are freed. These
# are the values that it raises them to; those that it starts with would slow the caller down.
_USUAL_MALLOC = {_MMAP_MAX: 65_536, _MMAP_THRESHOLD: 2**25, _TRIM_THRESHOLD: 2**26}
# transformers sets these for `full_determinism`.
_DETERMINISM_VARIABLES = (
    "CUDA_LAUNCH_BLOCKING CUBLAS_WORKSPACE_CONFIG ASCEND_LAUNCH_BLOCKING HCCL_DETERMINISTIC "
    "FLASH_ATTENTION_DETERMINISTIC"
).split()


class _Tuning:
    """Counts the blocks that are tuned, in all threads, so that only the last one undoes it."""

    lock = threading.Lock()
    blocks = 0
    undo = ExitStack()


@contextmanager
def tuned_for(device: torch.device) -> Iterator[None]:
    """Set torch's threads, malloc and cuDNN for speed on this `device`, within the block."""
    with _Tuning.lock:
        if not _Tuning.blocks:
            _Tuning.undo = tune_for(device)
        _Tuning.blocks += 1
    try:
        yield
    finally:
        with _Tuning.lock:
            _Tuning.blocks -= 1
            if not _Tuning.blocks:
                _Tuning.undo.close()


def tune_for(device: torch.device) -> ExitStack:
    """Set torch's threads, malloc and cuDNN for speed on this `device`.

    Returns a stack that puts the settings back when it is closed.
    """
    undo = ExitStack()
    if device.type != "cpu":
        # cuDNN's attention builds a plan for each new shape, and nearly every batch has one.
        undo.callback(torch.backends.cuda.enable_cudnn_sdp, torch.backends.cuda.cudnn_sdp_enabled())
        torch.backends.cuda.enable_cudnn_sdp(False)
        return undo
    # The cores are divided among the processes, unless the user chose a number of threads.
    # Launchers set one thread without being asked.
    threads = os.environ.get("OMP_NUM_THREADS")
    is_launched = "ACCELERATE_MIXED_PRECISION" in os.environ or "LOCAL_RANK" in os.environ
    if threads is None or (is_launched and threads == "1"):
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        processes = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        torch.set_num_threads(max(1, cpu_count(only_physical_cores=True) // processes))
    # glibc would unmap large tensors, only to fault them in again at the next step.
    if glibc := _glibc():
        glibc.mallopt(_MMAP_MAX, 0)
        glibc.mallopt(_TRIM_THRESHOLD, 2**31 - 1)
        for parameter, value in _USUAL_MALLOC.items():
            undo.callback(glibc.mallopt, parameter, value)
    return undo


@contextmanager
def restoring_generators(device: torch.device) -> Iterator[None]:
    """Put the random generators of Python, NumPy and torch, also on `device`, back afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    # Seeding torch seeds every GPU.
    gpus = range(torch.cuda.device_count()) if device.type == "cuda" else ()
    try:
        with torch.random.fork_rng(gpus, device_type="cuda"):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextmanager
def restoring_trainer_settings() -> Iterator[None]:
    """Put back whatever `TrainingArguments` and `Trainer` change in the process, except seeds."""
    backends: Any = torch.backends
    variables = {name: os.environ.get(name) for name in _DETERMINISM_VARIABLES}
    is_deterministic = torch.are_deterministic_algorithms_enabled()
    only_warns = torch.is_deterministic_algorithms_warn_only_enabled()
    cudnn = backends.cudnn.deterministic, backends.cudnn.benchmark
    fp32_precision, verbosity = backends.fp32_precision, logging.get_verbosity()
    try:
        with restoring_accelerate_state():
            yield
    finally:
        for name, value in variables.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        if torch.are_deterministic_algorithms_enabled():  # the setter imports the compiler
            torch.use_deterministic_algorithms(is_deterministic, warn_only=only_warns)
        backends.cudnn.deterministic, backends.cudnn.benchmark = cudnn
        if backends.fp32_precision != fp32_precision:
            backends.fp32_precision = fp32_precision
        logging.set_verbosity(verbosity)


@cache
def _glibc() -> Any:
    """Return the C library, or None if it is not glibc or the user has tuned its malloc."""
    is_tuned = "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "") or any(
        name.startswith(("MALLOC_MMAP_", "MALLOC_TRIM_")) for name in os.environ
    )
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" and not is_tuned else None
