"""The errors that are the user's to fix, and helpers for their messages."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import Any


class JbertError(Exception):
    """A problem with the input or the settings. The message is one line, and says what to do."""


class Interrupted(KeyboardInterrupt):
    """Training was stopped by the signal numbered `signal`, and has saved its work."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.signal = signal


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """Return a hint for the misspelt name `wrong`: the nearest of `choices`, or else all."""
    names = sorted(choices)
    close = get_close_matches(wrong, names, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(names)}"


def printable(text: str) -> str:
    """Return `text` with control characters escaped, so that they cannot act on a terminal."""
    return "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in text)


def first_line(error: BaseException) -> str:
    """Return the first line of the message of `error`."""
    return str(error).strip().partition("\n")[0]


def require(module: str, packages: str) -> Any:
    """Import the optional `module`, or raise an error that says to install `packages`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise JbertError(f"{module} is needed ({error}): pip install {packages}") from None
