"""What every word analyser does."""

from abc import ABC, abstractmethod
from pathlib import Path


class Analyser(ABC):
    """Making one fails with a message on how to install it, if it cannot run."""

    @abstractmethod
    def segment(self, sentence: str) -> str:
        """The sentence, which holds no NUL, with whitespace added between its words."""

    def versions(self) -> dict[str, str]:
        """Everything outside this package that decides where words end. Never a path."""
        return {}

    def save(self, folder: Path) -> None:
        """Write into a model folder any of the user's files that it cannot run without."""
        return


class Spaces(Analyser):
    """For text that is already segmented."""

    def segment(self, sentence: str) -> str:
        return sentence
