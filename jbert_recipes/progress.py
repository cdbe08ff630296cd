"""Progress goes to standard error, from the first process alone."""

import os
import sys
from typing import Any

from tqdm import tqdm

from jbert_recipes.errors import printable


def is_first_process() -> bool:
    """Read from the launcher's variables, because data is prepared before processes meet."""
    return os.environ.get("RANK", "0") == "0"


def say(message: str) -> None:
    if is_first_process():
        tqdm.write(printable(message), file=sys.stderr)


def bar(description: str, total: int | None, unit: str, **options: Any) -> Any:
    """A bar with the time left. Quick work shows none, and a log file gets a line now and then."""
    terminal = sys.stderr.isatty()
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        disable=not is_first_process(),
        delay=0.5,
        mininterval=0.2 if terminal else 15,
        maxinterval=60,
        smoothing=0.05,
        dynamic_ncols=terminal,
        **options,
    )
