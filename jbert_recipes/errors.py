"""The one kind of error that is the user's to fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class JbertError(Exception):
    """A problem with the input or the settings. The message is one line, and says what to do."""


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """The end of a message about a misspelt name: the likely one, or else all of them."""
    names = sorted(known)
    close = get_close_matches(wrong, names, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(names)}"
