"""Ctrl-C and SIGTERM, delayed until the weights are between steps and every process agrees."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import torch

from jbert_recipes.training.hardware import Hardware

# A launcher passes on the signal that the terminal has just sent to every process.
_ECHO_SECONDS = 2


class StopRequested(Exception):
    """Says that the run has had this `signal`, and should save its work and stop."""

    def __init__(self, signal: int) -> None:
        self.signal = signal


class SignalHandler:
    """Records a signal, to act on it later. A second Ctrl-C stops the process at once."""

    def __init__(self, hardware: Hardware) -> None:
        self._hardware = hardware
        self._signal, self._signal_time = 0, 0.0

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Handle Ctrl-C and SIGTERM within the block."""
        # Only the main thread can be given signals.
        is_main_thread = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if is_main_thread else ()
        before = {number: signal.signal(number, self._record) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler or signal.SIG_DFL)

    def check(self) -> None:
        """Raise `Stop` in every process if any has had a signal. All must call this together."""
        number = self._signal
        if self._hardware.processes > 1:
            received = [number == signal.SIGINT, number == signal.SIGTERM]
            interrupted, terminated = self._hardware.all_reduce(
                torch.tensor(received).int()
            ).tolist()
            number = signal.SIGTERM if terminated else signal.SIGINT if interrupted else 0
        if number:
            raise StopRequested(int(number))

    def _record(self, number: int, frame: FrameType | None) -> None:
        if not self._signal:
            self._signal, self._signal_time = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._signal_time > _ECHO_SECONDS:
            raise KeyboardInterrupt
