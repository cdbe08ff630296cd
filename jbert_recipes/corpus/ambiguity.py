"""Errors for input that the user has to explain: it has two readings, or lacks a named column.

A reader decides only when there is one sensible reading. When there are more, it raises
`ambiguous(...)`, and the run stops.
"""

from collections.abc import Iterable, Sequence

from jbert_recipes.errors import JbertError


class AmbiguousInput(JbertError):
    """Input with several sensible readings. It is not bad input, so `--skip-bad` never skips it."""


class MissingColumn(JbertError):
    """A table lacks a column. `field` is what it was needed for: `text`, `label` or `group`."""

    def __init__(self, message: str, field: str = "text") -> None:
        super().__init__(message)
        self.field = field


def ambiguous(origin: str, subject: str, readings: Iterable[str], way_out: str) -> AmbiguousInput:
    """Make a one-line error that names each possible reading, and says how to choose one.

    Args:
        origin: The file and line, such as "a.csv, line 2".
        subject: What is unclear, such as "the text".
        readings: What it could be, such as the names of two columns.
        way_out: What to do, such as "choose one with --text-column".
    """
    return AmbiguousInput(
        f"{origin}: {subject} could be {join_names(list(readings), ' or ')}; {way_out}"
    )


def join_names(names: Sequence[str], last: str = ", ") -> str:
    """Join `names` for a message, with `last` before the last one. Long lists are cut short."""
    shown = [" ".join(name.split())[:60] for name in names[:30]]
    if len(names) > 30:
        shown.append("…")
    return last.join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
