"""What the readers chose while they read: formats, encodings and columns.

A reader calls a `record_…` function when it decides something. The run then says each choice once.
"""

from collections.abc import Iterable, Iterator
from contextvars import ContextVar

Choices = set[tuple[str, str]]  # what was chosen, such as "encoding", and its value

_current = ContextVar[Choices | None]("choices", default=None)


def record_format(name: str) -> None:
    """Record the `name` of a format that the suffix does not tell, such as "CoNLL-U" or "brat"."""
    _record("format", name)


def record_encoding(name: str) -> None:
    """Record the `name` of the encoding that a file was read with."""
    _record("encoding", name)


def record_column(field: str, column: str) -> None:
    """Record that a `field`, such as "text", "label" or "entities", was read from `column`."""
    _record(field, column)


def _record(kind: str, value: str) -> None:
    if (choices := _current.get()) is not None:
        choices.add((kind, value))


def recording[T](items: Iterable[T], choices: Choices) -> Iterator[T]:
    """Iterate over `items`, and add to `choices` whatever is recorded while each one is made."""
    remaining = iter(items)
    while True:
        # Set for each item, because the caller may change threads or read other files in between.
        token = _current.set(choices)
        try:
            item = next(remaining)
        except StopIteration:
            return
        finally:
            _current.reset(token)
        yield item
