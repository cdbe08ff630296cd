"""A pretend CUDA card, on which whole commands run with real values.

The arithmetic is the CPU's. The card is a register of the storages that are supposed to be on it:
their tensors say that they are on `cuda:0`, and so do the results of operations on them. Like a
real card, it refuses an operation that mixes them with the host's tensors, and runs out of memory.
It also records each place in a training step where the host would have to wait for it.

It has none of CUDA's kernels, autocast rules, streams or collectives, and says nothing of speed.
"""

import sys
import weakref
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch
from accelerate.state import AcceleratorState
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from transformers.utils import import_utils

from jbert_recipes.training.devices import can_use_gpu

NAME = "Pretend card"
DEVICE = torch.device("cuda", 0)

# Operations whose result, or its shape, the host needs before it can go on.
_WAITING = {"_local_scalar_dense", "nonzero", "masked_select", "equal", "bincount", "_unique2"}
_WAITING |= {"unique_dim", "unique_consecutive", "is_nonzero", "allclose"}
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
_PRODUCTS = {"mm", "addmm", "bmm", "baddbmm"}
# Trainer's loop also scores and saves now and then. These functions do that, and may wait.
_BETWEEN_STEPS = {"score", "offer", "_validate", "save", "_back_up", "catch_up"}


class Card:
    """`memory` is in bytes. One that `spills` never refuses more, like the driver of Windows."""

    def __init__(self, memory=16 * 2**30, bf16=True, spills=False):
        self.memory, self.bf16, self.spills = memory, bf16, spills
        self.fraction = 1.0  # the limit of torch's allocator
        self.allocated = self.reserved = self.peak = self.operations = 0
        self.waits = Counter()  # by operation and line, within training steps
        self._storages = {}
        self._makes_here = False  # whether the running function's new tensors are on the card

    def holds(self, tensor):
        with torch._C.DisableTorchFunction():
            return tensor.untyped_storage()._cdata in self._storages

    def take(self, tensor):
        with torch._C.DisableTorchFunction():
            storage = tensor.untyped_storage()
        if (key := storage._cdata) not in self._storages:
            needed = self.allocated + storage.nbytes()
            if needed > self.memory * self.fraction and (self.fraction < 1 or not self.spills):
                raise torch.OutOfMemoryError("CUDA out of memory.")
            self._storages[key] = storage.nbytes(), weakref.ref(storage, lambda _: self._free(key))
            self.allocated = needed
            self.reserved, self.peak = max(self.reserved, needed), max(self.peak, needed)
        return tensor

    def _free(self, key):
        self.allocated -= self._storages.pop(key)[0]

    def wait(self, why):
        frame, names, place = sys._getframe(), set(), None
        while frame:
            names.add(frame.f_code.co_name)
            if not place and frame.f_code.co_filename != __file__:
                is_torchs = frame.f_globals["__name__"].startswith(("torch._", "torch.overrides"))
                place = None if is_torchs else f"{frame.f_code.co_filename}:{frame.f_lineno}"
            frame = frame.f_back
        if "_run_epoch" in names and not names & _BETWEEN_STEPS:
            self.waits[f"{why} at {place}"] += 1

    @contextmanager
    def plugged_in(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
            self._answer_for_cuda(patch)
            self._redirect_to_the_cpu(patch)
            _forget_the_hardware()
            try:
                with _Functions(self), _Operations(self):
                    yield self
            finally:
                _forget_the_hardware()

    def _answer_for_cuda(self, patch):
        def set_fraction(fraction, device=None):
            assert isinstance(fraction, float)
            self.fraction = fraction

        event = SimpleNamespace(synchronize=lambda: None)
        stream = SimpleNamespace(record_event=lambda: event, is_capturing=lambda: False)
        answers = {
            "is_available": True,
            "device_count": 1,
            "current_device": 0,
            "get_device_name": NAME,
            "get_device_capability": (8, 6) if self.bf16 else (7, 5),
            "current_stream": stream,
            "is_current_stream_capturing": False,
            "set_device": None,
            "manual_seed_all": None,
            "get_rng_state": None,
            "set_rng_state": None,
        }
        functions = {name: lambda *_, a=answer, **__: a for name, answer in answers.items()} | {
            "is_bf16_supported": lambda including_emulation=True: self.bf16 or including_emulation,
            "synchronize": lambda *_: self.wait("synchronize"),
            "mem_get_info": lambda *_: (max(0, self.memory - self.reserved), self.memory),
            "memory_reserved": lambda *_: self.reserved,
            "empty_cache": lambda: setattr(self, "reserved", self.allocated),
            "get_per_process_memory_fraction": lambda *_: self.fraction,
            "set_per_process_memory_fraction": set_fraction,
        }
        for name, function in functions.items():
            patch.setattr(torch.cuda, name, function)
        patch.setattr(
            torch.accelerator, "current_accelerator", lambda *_, **__: torch.device("cuda")
        )
        patch.setattr(torch.accelerator, "current_stream", lambda *_: stream)

    def _redirect_to_the_cpu(self, patch):
        """For what asks C++ about a device, which knows that everything is on the CPU."""

        def on_cpu(function):
            return lambda *given: function(*("cpu" if each == "cuda" else each for each in given))

        for name in ("is_autocast_enabled", "set_autocast_enabled"):
            patch.setattr(torch, name, on_cpu(getattr(torch, name)))
        for name in ("get_autocast_dtype", "set_autocast_dtype"):
            patch.setattr(torch, name, on_cpu(getattr(torch, name)))
        group = torch._C._group_tensors_by_device_and_dtype

        def grouped(*given):
            return {
                (lists[0][0].device, dtype): (lists, places)
                for (_, dtype), (lists, places) in group(*given).items()
            }

        patch.setattr(torch._C, "_group_tensors_by_device_and_dtype", grouped)


def _forget_the_hardware():
    AcceleratorState._reset_state(reset_partial_state=True)
    can_use_gpu.cache_clear()
    import_utils.is_torch_cuda_available.cache_clear()
    import_utils.is_torch_bf16_gpu_available.cache_clear()


def _tensors(values):
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)


class _Functions(TorchFunctionMode):
    """What Python sees: a tensor's device, moves between devices, and `device=` arguments."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_function__(self, function, types, args=(), kwargs=None):
        card, kwargs, name = self.card, kwargs or {}, getattr(function, "__name__", "")
        if name == "__get__":
            facts = {"device": DEVICE, "is_cuda": True, "is_cpu": False}
            fact = getattr(function.__self__, "__name__", None)
            return facts[fact] if fact in facts and card.holds(args[0]) else function(*args)
        if function is torch.device or name == "_parse_to":
            return function(*args, **kwargs)
        if name in ("to", "cpu", "cuda"):
            return self._move(name, *args, **kwargs)
        if name == "pin_memory":
            (pinned := args[0].clone()).is_pretend_pinned = True
            return pinned
        is_here = any(map(card.holds, _tensors(args)))
        if is_here and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if is_here and name == "tolist":
            card.wait(name)
        if (asked := kwargs.get("device")) is not None:
            is_here = torch.device(asked).type == "cuda"
            if is_here:
                kwargs = kwargs | {"device": "cpu"}
                if name in ("tensor", "as_tensor"):
                    return self._move("cuda", function(*args, **kwargs))
        before, card._makes_here = card._makes_here, is_here
        try:
            return function(*args, **kwargs)
        finally:
            card._makes_here = before

    def _move(self, name, tensor, *args, copy=False, **kwargs):
        card = self.card
        if name != "to":
            args = (name,)
        elif args and isinstance(args[0], Tensor):
            args = (DEVICE if card.holds(args[0]) else args[0].device, args[0].dtype)
        device, dtype, queued, _ = torch._C._nn._parse_to(*args, **kwargs)
        if device is None or (device.type == "cuda") == card.holds(tensor):
            stays = device is None or device.type == "cuda"
            return tensor.to(None if stays else device, dtype, copy=copy)
        if not queued or not (card.holds(tensor) or hasattr(tensor, "is_pretend_pinned")):
            card.wait(f"a copy to {device.type}")
        # `copy_` is the one operation that may cross between the host and the card.
        before, card._makes_here = card._makes_here, device.type == "cuda"
        try:
            moved = torch.empty(tensor.shape, dtype=dtype or tensor.dtype, device="cpu")
        finally:
            card._makes_here = before
        return moved.copy_(tensor, non_blocking=True)


class _Operations(TorchDispatchMode):
    """What the kernels see, in the backward pass too."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        card, kwargs, name = self.card, kwargs or {}, operation.overloadpacket.__name__
        inputs = list(_tensors([*args, *kwargs.values()]))
        here = [card.holds(tensor) for tensor in inputs]
        is_here = any(here) if inputs else card._makes_here
        if name == "copy_":
            if here[0] != here[1] and not (args[2:] and args[2]):
                card.wait(name)
            return operation(*args, **kwargs)
        if any(here):
            card.operations += 1
            self._check(operation, name, args, kwargs, inputs, here)
        if name in _PRODUCTS and "out" not in kwargs and args[0].itemsize == 2:
            # Summed in fp32, as on a card. Most CPUs are very slow at products of 16 bits.
            result = operation(*(each.float() for each in args), **kwargs).to(args[0].dtype)
        else:
            result = operation(*args, **kwargs)
        if is_here:
            for tensor in _tensors([result]):
                card.take(tensor)
        return result

    def _check(self, operation, name, args, kwargs, inputs, here):
        card = self.card
        strays = [t for t, is_here in zip(inputs, here, strict=True) if t.ndim and not is_here]
        if name in _INDEXING and here[0]:
            indices = list(_tensors(args[1]))
            if any(index.dtype == torch.bool or not card.holds(index) for index in indices):
                card.wait("indexing by a mask, or from the host")
            strays = [tensor for tensor in strays if all(tensor is not i for i in indices)]
        if strays:
            raise RuntimeError(f"Expected all tensors to be on the same device, in {operation}")
        is_unsized = name == "repeat_interleave" and kwargs.get("output_size") is None
        if name in _WAITING or is_unsized:
            card.wait(name)
