"""The one kind of error that is the user's to fix, and a run that was told to stop."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import Any


class JbertError(Exception):
    """A problem with the input or the settings. The message is one line, and says what to do."""


class Interrupted(KeyboardInterrupt):
    """Training was stopped by this signal, and has saved its work."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.signal = signal


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """The end of a message about a misspelt name: the likely one, or else all of them."""
    names = sorted(known)
    close = get_close_matches(wrong, names, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(names)}"


def printable(text: str) -> str:
    """A control character in a file's name or text must not reach the terminal as one."""
    return "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in text)


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]


def require(module: str, packages: str) -> Any:
    """An optional module, or an error that says what to install for it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise JbertError(f"{module} is needed ({error}): pip install {packages}") from None
