"""A piece of reading that a worker can do by itself."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from jbert_recipes.corpus.documents import Document
from jbert_recipes.errors import JbertError
from jbert_recipes.storage import shards

# A reader yields an error for a bad row that it can go on from, and raises one if it cannot.
Item = Document | JbertError
DocumentChange = Callable[[Document], Document | None]


class Skipped(JbertError):
    """Something that holds no documents, and is counted without being bad input."""


class Part(NamedTuple):
    """A piece of a source that one worker reads.

    Attributes:
        size: Roughly how many bytes it has.
        read: Gives its documents, and an error in the place of each bad row.
    """

    size: int
    read: Callable[[], Iterable[Item]]

    def then(self, change: DocumentChange) -> Part:
        """Return this part with `change` applied to each document. None leaves a document out."""
        return Part(self.size, partial(_changed, self.read, change))


@dataclass(frozen=True)
class AlreadyRead:
    """The `read` function of a part whose items are in memory already."""

    items: list[Item]

    def __call__(self) -> list[Item]:
        return self.items


def parts_read_here(items: Iterable[Item]) -> Iterator[Part]:
    """Read `items` in this process, and yield them as parts of about one shard each.

    This is for input that cannot be sent to a worker, such as a file that is too large for one.
    """
    batch: list[Item] = []
    size = 0
    try:
        for item in items:
            batch.append(item)
            size += 100 + (3 * len(item.text) if isinstance(item, Document) else 0)
            if size >= shards.SHARD_BYTES:
                yield Part(size, AlreadyRead(batch))
                batch, size = [], 0
    except JbertError as error:
        batch.append(error)
    yield Part(size, AlreadyRead(batch))


def is_small(size: int) -> bool:
    """Return whether a file of `size` bytes is small enough to go to a worker whole."""
    return size <= shards.SHARD_BYTES // 2


def part_or_parts(size: int, read: Callable[[], Iterable[Item]]) -> Iterator[Part]:
    """Yield the parts of a file of `size` bytes, whose items the function `read` gives.

    A small file goes to a worker whole. A large one is read in this process, as it is needed.
    """
    if is_small(size):
        yield Part(size, read)
    else:
        yield from parts_read_here(read())


def _changed(read: Callable[[], Iterable[Item]], change: DocumentChange) -> Iterator[Item]:
    for item in read():
        try:
            changed = change(item) if isinstance(item, Document) else item
        except JbertError as error:
            changed = error
        if changed is not None:
            yield changed
