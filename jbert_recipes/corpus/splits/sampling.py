"""A random sample of documents with as many characters as another corpus has."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jbert_recipes.errors import JbertError
from jbert_recipes.storage.hashing import hash_text, mix
from jbert_recipes.storage.shards import Shards


def count_characters(table: pa.Table) -> np.ndarray:
    """Return the number of characters in the text of each row of `table`."""
    return np.asarray(pc.utf8_length(table["text"]).to_numpy(), np.int64)


def matched_sample(documents: Shards, characters: int, seed: int) -> Iterator[pa.Table]:
    """Yield a sample of whole documents, in their order. One that would overshoot is skipped.

    Args:
        documents: The corpus to sample.
        characters: How many characters the sample may have.
        seed: Is hashed with each document's id to choose the documents.
    """
    sizes = np.concatenate([count_characters(table) for table in documents])
    if sizes.sum() < characters:
        raise JbertError(f"{sizes.sum():,} characters are too few to match {characters:,}")
    hashes = np.array(
        [hash_text(f"{seed}:{name}") for name in documents.columns("id")["id"].to_pylist()],
        np.uint64,
    )
    chosen, left = np.zeros(len(sizes), bool), characters
    for row in mix(hashes).argsort(kind="stable"):
        if 0 < sizes[row] <= left:
            chosen[row], left = True, left - sizes[row]
    if not chosen.any():
        raise JbertError(f"every document is longer than the {characters:,} characters to match")
    for table in documents:
        yield table.filter(chosen[: len(table)])
        chosen = chosen[len(table) :]
