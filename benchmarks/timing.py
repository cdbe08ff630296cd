"""Whole commands, each in a process of its own, so that our settings neither help nor hinder."""

import inspect
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

import jbert_recipes

COMMAND, LAUNCHER, PYTHON = "Command", "`accelerate launch`", "Python"
CHECKOUT = Path(__file__).parent.parent
_OPTIONS = {"settings": "--set", "inputs": "--input"}


@dataclass(frozen=True)
class Timed:
    seconds: float
    peak_bytes: int  # of all its processes
    output: Path

    @property
    def figure(self) -> float:
        """What a function returned."""
        return float(self.output.read_text().splitlines()[-1])


class Timer:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self.environment: dict[str, str] = {}

    def fresh(self) -> Path:
        """Return a new, empty folder."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def run(self, *arguments: Any, cache: Path | None = None, status: int = 0) -> Timed:
        """Python with these arguments, on a cold cache unless one is given."""
        folder, peak = self.fresh(), 0
        with (
            tempfile.TemporaryDirectory(dir=folder) as cold,
            (folder / "out").open("wb") as out,
            (folder / "errors").open("wb") as errors,
        ):
            variables = {
                "HF_HOME": str(cache or cold),
                "PYTHONPATH": str(CHECKOUT),
                **self.environment,
            }
            start = time.perf_counter()
            child = psutil.Popen(
                [sys.executable, *map(str, arguments)],
                cwd=folder,
                env=os.environ | variables,
                stdout=out,
                stderr=errors,
            )
            while (ended := _ended(child)) is None:
                with suppress(psutil.Error):
                    family = (child, *child.children(recursive=True))
                    peak = max(peak, sum(member.memory_info().rss for member in family))
            seconds = time.perf_counter() - start
        if ended != status:
            said = (folder / "errors").read_text("utf-8", "replace")[-3000:]
            raise subprocess.SubprocessError(f"{' '.join(map(str, arguments))} failed:\n{said}")
        return Timed(seconds, peak, folder / "out")

    def call(
        self,
        function: Callable[..., Any],
        via: str = PYTHON,
        /,
        cache: Any = None,
        **arguments: Any,
    ) -> Timed:
        named = (function.__module__, function.__name__, json.dumps(arguments, default=str))
        return self.run(*_launcher(via), "-m", "benchmarks.call", *named, cache=cache)

    def ours(
        self, command: str, via: str = COMMAND, /, cache: Any = None, **arguments: Any
    ) -> Timed:
        """One of our commands, given as its Python function takes it."""
        function = getattr(jbert_recipes, command)
        if via == PYTHON:
            return self.call(function, via, cache, **arguments)
        words = [command]
        for name, value in arguments.items():
            option = _OPTIONS.get(name, f"--{name.replace('_', '-')}")
            kind = inspect.signature(function).parameters[name].kind
            if kind is inspect.Parameter.POSITIONAL_OR_KEYWORD:
                words.append(value)
            elif isinstance(value, dict):
                words += [f"{option}={key}={item}" for key, item in value.items()]
            elif isinstance(value, list):
                words += [f"{option}={item}" for item in value]
            else:
                words.append(f"{option}={value}")
        return self.run(*_launcher(via), "-m", "jbert_recipes", *words, cache=cache)


def _ended(child: Any) -> int | None:
    """Its status, if it ends within a moment. psutil's own wait is coarser than a short command."""
    for _ in range(25):
        if (status := child.poll()) is not None:
            return int(status)
        time.sleep(0.01)
    return None


def _launcher(via: str) -> tuple[object, ...]:
    """Two processes. On a CPU, this flag joins them over gloo."""
    if via != LAUNCHER:
        return ()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ("--multi_gpu", "--num_processes", 2, "--main_process_port", port)
    return ("-m", "accelerate.commands.launch", *options)
