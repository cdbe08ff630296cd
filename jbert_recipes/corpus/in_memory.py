"""Documents, one by one, from a path or from rows that a program holds."""

import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from jbert_recipes.corpus.documents import TEXT_COLUMNS, Document, ReadOptions, whole_text
from jbert_recipes.corpus.formats.rows import rows_to_documents
from jbert_recipes.corpus.read_tasks import Skipped
from jbert_recipes.corpus.reading import stream_documents
from jbert_recipes.corpus.row import Row
from jbert_recipes.corpus.sources.in_memory_tables import InMemoryTables, plain_value
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.errors import JbertError
from jbert_recipes.inputs import CorpusInput, is_in_memory
from jbert_recipes.progress import warn

type DataInput = CorpusInput | Iterable[str | tuple[str, str] | Mapping[str, Any]]


def documents_from(data: DataInput, options: ReadOptions) -> Iterator[Document]:
    """Read the documents of `data` with `options`, one by one and without the cache.

    `data` is a path, a Dataset or DataFrame, or any rows. A row is a text, a tuple of two texts,
    or a mapping of columns. If it has no id, it gets its number, from 1.
    """
    if isinstance(data, str | os.PathLike):
        return stream_documents(find_source(data, labelled=True), options)
    if is_in_memory(data):
        return checked_documents(InMemoryTables.of(data).documents(options))
    return checked_documents(rows_to_documents(_rows(data, options), options))


def _rows(data: Iterable[Any], options: ReadOptions) -> Iterator[Row]:
    for number, row in enumerate(data, 1):
        if isinstance(row, tuple) and len(row) == len(TEXT_COLUMNS):
            cells: Mapping[str, Any] = dict(zip(TEXT_COLUMNS, row, strict=True))
        else:
            cells = row if isinstance(row, Mapping) else {options.text_column or "text": row}
        yield Row(f"row {number}", str(number), plain_value(cells))


def checked_documents(items: Iterable[Document | JbertError]) -> Iterator[Document]:
    """Yield the documents among a reader's `items`. Raise the first error, and report skips."""
    skipped = []
    for item in items:
        if isinstance(item, Skipped):
            skipped.append(str(item))
        elif isinstance(item, JbertError):
            raise item
        else:
            yield item
    if skipped:
        warn(f"Skipped ({len(skipped):,}): {'; '.join(skipped[:3])}")


class Predictions:
    """The `documents` of a file of predictions, which messages call `name`, found by their text."""

    def __init__(self, name: object, documents: Iterable[Document]) -> None:
        self._name, self._by_text = name, defaultdict[str, deque[Document]](deque)
        for document in documents:
            self._by_text[whole_text(vars(document))].append(document)

    def take(self, text: str, description: str) -> dict[str, Any]:
        """Return the next prediction for this whole `text`, or fail with its `description`."""
        if not self._by_text[text]:
            raise JbertError(f"{self._name} has no prediction for {description}")
        return vars(self._by_text[text].popleft())
