"""Near duplicates: documents that share about four fifths of their character 5-grams.

They are found by MinHash and banding. The MinHash libraries take a Python string for each n-gram,
which costs several times as much as reading and tokenizing the text does.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from jbert_recipes.corpus.documents import whole_texts
from jbert_recipes.corpus.splits.grouped import components
from jbert_recipes.corpus.splits.shingles import shingles_of
from jbert_recipes.progress import warn
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.storage.hashing import mix
from jbert_recipes.storage.shards import Shards

_WIDTH, _HASHES, _SIMILARITY = 5, 64, 0.8
_FACTORS = (mix(np.arange(_HASHES, dtype=np.uint64)) | 1).astype(np.uint32)
_PAIRS_AT_ONCE = 100_000
_MOST_OF_A_STRATUM = 0.6


def near_duplicate_sets(documents: Shards, workers: int | None) -> Ints:
    """Return a number for each of the `documents`, which it shares with its near duplicates.

    A chain of near duplicates is one set. The signatures are computed in `workers` processes.
    """
    column = documents.map("similarity", None, _signatures, workers).columns("signature")[0]
    signatures = np.frombuffer(
        b"".join(column.combine_chunks().to_numpy(zero_copy_only=False)), np.uint16
    ).reshape(-1, _HASHES)
    count, links = len(signatures), []
    for band in signatures.view(np.uint64).T:  # four hashes to a band
        order = band.argsort(kind="stable")
        is_new = np.diff(band[order], prepend=~band[order[:1]]) != 0
        first = order[np.maximum.accumulate(np.where(is_new, np.arange(count), 0))]
        # Each is compared with its bucket's first and with the one before, so time stays linear.
        for other in (first, np.roll(order, 1)):
            pairs = np.stack([order, other])[:, ~is_new]
            for start in range(0, pairs.shape[1], _PAIRS_AT_ONCE):
                a, b = block = pairs[:, start : start + _PAIRS_AT_ONCE]
                links.append(block[:, (signatures[a] == signatures[b]).mean(1) >= _SIMILARITY])
        links = [np.unique(np.concatenate(links, 1), axis=1)] if links else []
    return components(count, *np.concatenate([np.zeros((2, 0), np.int64), *links], 1))


def _signatures(documents: pa.Table) -> pa.Table:
    hashes, counts = shingles_of(whole_texts(documents).to_pylist(), _WIDTH)
    short, starts = (hashes >> 32).astype(np.uint32), (counts.cumsum() - counts)[counts > 0]
    signatures = np.zeros((len(counts), _HASHES), np.uint16)
    for place, factor in enumerate(_FACTORS if len(short) else ()):
        # The low bits of a minimum are as random as any.
        signatures[counts > 0, place] = np.minimum.reduceat(short * factor, starts) & 0xFFFF
    rows = [row.tobytes() for row in signatures]
    return pa.table({"signature": pa.array(rows, pa.binary(2 * _HASHES))})


def break_up_large_sets(
    sets: Ints, texts: NDArray[np.uint64], strata: Ints, description: str
) -> Ints:
    """Break up any set of near duplicates that is most of a corpus or class, to allow a split.

    Args:
        sets: The result of `near_duplicate_sets`.
        texts: The hash of each document's text. Exact copies stay together.
        strata: The corpus or class of each document, or a negative number if it is not used.
        description: What the warning calls a stratum, such as "a class".

    Returns:
        The new number of each document's set.
    """
    sets = sets.copy()
    for stratum in np.unique(strata[strata >= 0]):
        rows = np.flatnonzero(strata == stratum)
        distinct = rows[np.unique(texts[rows], return_index=True)[1]]
        numbers, sizes = np.unique(sets[distinct], return_counts=True)
        if sizes.max() > max(1, _MOST_OF_A_STRATUM * len(distinct)):
            warn(
                f"Most documents of {description} are nearly the same, so such pairs are in both "
                "training and test, and the scores will be too high."
            )
            members = sets == numbers[sizes.argmax()]
            sets[members] = sets.max() + 1 + np.unique(texts[members], return_inverse=True)[1]
    return sets
