"""Choosing the documents that are most worth labelling."""

import heapq
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from pathlib import Path

from jbert_recipes.corpus.documents import Document, whole_text
from jbert_recipes.corpus.splits.fingerprints import plain_sentences
from jbert_recipes.progress import bar, say
from jbert_recipes.runs.seen_text import SeenText
from jbert_recipes.storage.hashing import hash_text

_DOCUMENTS_AT_ONCE = 1000


def most_unsure(
    documents: Iterable[Document],
    count: int,
    doubts: Callable[[Iterable[Document]], Iterator[tuple[float, Document]]],
    model: str | None,
) -> Iterator[Document]:
    """Yield the documents of which a model is least sure, the least sure first.

    Blank texts, repeated ones, and those that the model's labelled data had are passed over.

    Args:
        documents: The documents to choose from. Only the chosen ones are kept in memory.
        count: How many to choose.
        doubts: Gives each document with the model's doubt about it.
        model: The model's folder or Hub id, if it has one.
    """
    seen, taken, read = SeenText(None, [], False), {_plain_hash("")}, 0
    if model:
        seen = SeenText.of(model)
        taken.update(map(_plain_hash, _test_texts(model)))

    def candidates() -> Iterator[Document]:
        nonlocal read
        for batch in batched(documents, _DOCUMENTS_AT_ONCE, strict=False):
            texts = [whole_text(vars(document)) for document in batch]
            read += len(batch)
            for document, text, is_seen in zip(batch, texts, seen.has_copy(texts), strict=True):
                if not is_seen and (plain := _plain_hash(text)) not in taken:
                    taken.add(plain)
                    yield document

    before = len(taken)
    with bar("Choosing", None, " documents", iterable=doubts(candidates())) as pairs:
        chosen = heapq.nlargest(count, iter(pairs), key=lambda pair: pair[0])
    say(
        f"Chose {len(chosen):,} of {read:,} documents. Passed over as blank, repeated or already "
        f"labelled: {read - len(taken) + before:,}."
    )
    yield from (document for _, document in chosen)


def _plain_hash(text: str) -> int:
    return hash_text(plain_sentences(text)[0])


def _test_texts(model: str) -> Iterator[str]:
    """Yield the model's test documents, which are labelled too, but are not in `SeenText`."""
    if (path := Path(model, "local/test_predictions.jsonl")).is_file():
        with path.open(encoding="utf-8") as file:
            yield from (whole_text(json.loads(line)) for line in file)
