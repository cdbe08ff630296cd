"""What a reader takes from a file that is one document."""

from collections.abc import Sequence
from typing import NamedTuple


class Content(NamedTuple):
    """The text and the title of a file that is one document."""

    text: str
    title: str | None = None
    left_out: Sequence[str] = ()  # parts of the file that were not read, such as "comments"
    pages: Sequence[tuple[int, int]] = ()  # as in `Document`
