"""The interface of a word analyser, which splits a Japanese sentence into words."""

from abc import ABC, abstractmethod
from pathlib import Path


class Analyser(ABC):
    """Splits sentences into words.

    If an analyser cannot run, its constructor raises an error that says how to install it.
    """

    @abstractmethod
    def segment(self, sentence: str) -> str:
        """Return `sentence`, which must hold no NUL, with whitespace between its words."""

    def versions(self) -> dict[str, str]:
        """Return the versions of everything outside this package that decides the words.

        They are stored with a model, so they never include a path.
        """
        return {}

    def save(self, folder: Path) -> None:
        """Copy the user's files that the analyser needs, if any, into the model `folder`."""
        return


class Spaces(Analyser):
    """Leaves text as it is, for a corpus that already has spaces between its words."""

    def segment(self, sentence: str) -> str:
        """Return `sentence` unchanged."""
        return sentence
