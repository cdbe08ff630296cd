"""Whose process this is: the `jbert` command's, or that of a program that calls the library.

The command may change settings of the whole process for good. A library call must put them back.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_is_command = False


def is_command() -> bool:
    """Return whether this process is `jbert` or a script in recipes/, and not another program."""
    return _is_command


def claim_process() -> None:
    """Record that this process belongs to the command. Only the entry point calls this."""
    global _is_command
    _is_command = True


@contextmanager
def short_openmp_spin() -> Iterator[None]:
    """Make OpenMP's threads sleep soon when idle, if torch is first imported within this.

    They otherwise spin for milliseconds at every operation, which makes training tens of times
    slower as soon as another program wants a core. OpenMP reads the variable once, as it loads, so
    the effect outlasts the variable.
    """
    if "GOMP_SPINCOUNT" in os.environ:
        yield
        return
    os.environ["GOMP_SPINCOUNT"] = "5000"
    try:
        yield
    finally:
        os.environ.pop("GOMP_SPINCOUNT", None)
