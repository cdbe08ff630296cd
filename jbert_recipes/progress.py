"""Messages and progress bars, from the first process only.

Messages go to the logger `jbert_recipes`. If the program has set up no handler for it, they are
written to standard error, so that a script or a notebook shows progress with no set-up.
"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from jbert_recipes.errors import printable
from jbert_recipes.host import is_command

LOG_SECONDS = 30

_logger = logging.getLogger("jbert_recipes")
_is_muted = ContextVar("is_muted", default=False)


def is_first_process() -> bool:
    """Return whether this is the launcher's first process, or the only one.

    It reads the launcher's variables, because data is prepared before the processes connect.
    """
    return os.environ.get("RANK", "0") == "0"


def say(message: str) -> None:
    """Log `message` at INFO level. It tells what a run is doing."""
    _log(logging.INFO, message)


def warn(message: str) -> None:
    """Log `message` at WARNING level. It tells of something that the user may need to act on."""
    _log(logging.WARNING, message)


@contextmanager
def muted() -> Iterator[None]:
    """Drop this thread's messages and bars within the block."""
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)


def bar(description: str, total: int | None, unit: str, **options: Any) -> Any:
    """Return a tqdm bar that shows the time left. A log file gets a line now and then instead.

    The bar is disabled, and its `n` does not count, where INFO messages are not shown.

    Args:
        description: The text before the bar.
        total: How many units there are, or None if that is not known.
        unit: The name of what is counted.
        options: Further arguments for tqdm.
    """
    from tqdm import tqdm  # here, so that `jbert --help` does not wait for it

    if sys.stderr.isatty() or _is_notebook():
        style: dict[str, Any] = {"delay": 0.5, "mininterval": 0.2, "dynamic_ncols": True}
    else:
        done = "{n_fmt} of {total_fmt}, {remaining} left" if total else "{n_fmt} in {elapsed}"
        style = {"file": _LogLines(), "position": 0, "delay": LOG_SECONDS}
        style |= {"mininterval": LOG_SECONDS, "bar_format": f"{{desc}}: {done}{{postfix}}"}
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        disable=not _is_shown(logging.INFO),
        maxinterval=60,
        smoothing=0.05,
        **style | options,
    )


class _LogLines:
    """A file for tqdm that logs each redrawing of a bar as one message."""

    def write(self, text: str) -> None:
        """Log `text`, unless it is only white space."""
        if line := text.strip():
            say(line)


def _log(level: int, message: str) -> None:
    if not _is_shown(level):
        return
    if _host_has_handlers():
        _logger.log(level, printable(message), stacklevel=3)
    else:
        from tqdm import tqdm

        tqdm.write(printable(message), file=sys.stderr)


def _is_shown(level: int) -> bool:
    if not is_first_process() or _is_muted.get():
        return False
    if _host_has_handlers() or _logger.level or logging.root.level != logging.WARNING:
        return _logger.isEnabledFor(level)
    return _logger.isEnabledFor(logging.WARNING)  # nothing is set up, so INFO is shown too


def _host_has_handlers() -> bool:
    # A root handler is not always the user's: another library or a notebook service may add one.
    if is_command() or (_is_notebook() and logging.root.level == logging.WARNING):
        return bool(_logger.handlers)
    return _logger.hasHandlers()


def _is_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")
